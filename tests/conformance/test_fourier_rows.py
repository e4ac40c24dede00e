import numpy as np
import scipy.fft
from numpy import fft
from table import checks_of, floats, row

FEW = ("float32", "integers", "short axes", "strided", "views")  # for rows that differ from another in a keyword
VALUES = (*FEW, "derivatives")


def parts(*values):
    return tuple([(z.real, z.imag) for z in values])


def twisted(x):
    return x + 1j * x[::-1] ** 2


ROWS = [
    row(lambda x: parts(fft.fft(twisted(x))), *map(floats, (1, 2, 3, 5, 7, 16, 30, 37, 77, 6)), without=("views",)),
    row(lambda x: parts(fft.ifft(x, axis=0)), floats(37, 2), floats(4, 2), without=FEW),
    row(lambda x, n: parts(fft.rfft(x, n)), (floats(5), 0), (floats(5), 12), (floats(2, 5), 3), without=FEW[3:]),
    row(lambda x: fft.irfft(twisted(x)), floats(1), floats(2, 3), floats(4), without=FEW),
    row(lambda x, n: fft.irfft(x * 1j + 1, n, norm="ortho"), (floats(4), 3), (floats(2), 7), without=VALUES),
    row(lambda x: parts(fft.hfft(twisted(x)), fft.ihfft(x, norm="forward")), floats(3), without=VALUES),
    row(lambda x: parts(fft.fft2(x), fft.ifftn(twisted(x), (3, -1), (2, 0))), floats(2, 3, 2), without=VALUES),
    row(lambda x: parts(fft.ifft2(x), fft.fftn(x, norm="forward")), floats(2, 3), without=VALUES),
    row(lambda x: fft.irfft2(fft.rfft2(x) ** 2, x.shape), floats(2, 3), without=FEW),
    row(lambda x: fft.irfftn(fft.rfftn(x, axes=(2, 0)), axes=(1, 0)), floats(4, 2, 2), without=VALUES),
    row(lambda n, d: (fft.fftfreq(n, d), fft.rfftfreq(n, d)), (0, 1.0), (1, 1.0), (4, 0.5), (5, 0.3), without=FEW),
    row(lambda x: parts(fft.fftshift(x), fft.ifftshift(twisted(x), 1)), floats(2, 3), without=FEW),
    row(lambda x: np.angle(fft.rfft(x)), -(np.arange(12.0)[::-1] ** 2), without=VALUES),
    row(
        lambda x: scipy.fft.irfft(scipy.fft.rfft(x, scipy.fft.next_fast_len(13)), workers=2), floats(5), without=VALUES
    ),
    row(lambda x: parts(scipy.fft.fftshift(scipy.fft.fftn(x, 3)), scipy.fft.ifft2(x)), floats(2, 2), without=VALUES),
    row(lambda x: parts(scipy.fft.fft(x), scipy.fft.ifft(x), scipy.fft.hfft(x)), floats(2), without=VALUES),
    row(lambda x: parts(scipy.fft.ihfft(x), scipy.fft.fft2(x), scipy.fft.ifftn(x)), floats(2, 2), without=VALUES),
    row(lambda x: scipy.fft.irfft2(scipy.fft.rfft2(x)), floats(2, 2), without=VALUES),
    row(lambda x: scipy.fft.irfftn(scipy.fft.rfftn(x)), floats(2), without=VALUES),
    row(lambda n: (scipy.fft.ifftshift(scipy.fft.fftfreq(n)), scipy.fft.rfftfreq(n, d=0.5)), 5, without=VALUES),
]
test_rows = checks_of(ROWS)
