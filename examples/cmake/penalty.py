STRENGTH = 0.1


def ridge(w):
    return 0.5 * STRENGTH * (w @ w)
