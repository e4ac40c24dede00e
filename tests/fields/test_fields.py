"""Whole models as their authors would write them, in every mode."""

from backends import Interpreted, compiled
from checking import check_on
from field_models import MODELS
from running import each


@each(*MODELS)
def test_model(f):
    assert check_on([Interpreted(compiled(f, *MODELS[f], jvp=True))], f, *MODELS[f])
