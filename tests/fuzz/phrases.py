"""The library and the rarer syntax, as expressions with holes, by feature.

A line is the shape of the value, and then the text. The shape `_` is any shape of array. A hole is filled at random:

    $s  $n  $m  $3  $nm  $mn  $nn    a value of that shape, of about the size of 1
    $_                               one of the shape that is wanted
    $u  $p                           the same, within (-1, 1), and within (0, 2)
    $int  $cond  $in  $im            a small integer, a condition, and an index into n and into m
    <<a|b>>                          one of the choices

`ranked` parts equal elements, whose order rounding could decide. The offsets keep constants away from jumps.
"""

_TEXT = {
    "elementary": """
        _ np.<<tan|arcsin|arccos|arctanh|sinh|cosh|expm1|exp2|log1p|sinc|square>>($u)
        _ np.<<log2|log10|cbrt|reciprocal|sqrt|log>>($p)
        _ np.<<arcsinh|deg2rad|negative|positive>>($_)
        _ np.arccosh(1 + $p)
        _ np.<<arctan2|logaddexp|logaddexp2|divide|copysign>>($_ + 0.0713, $p)
        _ np.<<power|float_power>>($p, $u)
        _ ($u ** <<3|4|0|1|(k % 3)>>)
        _ ($p ** <<-1|0.5|-0.5|1.5|-2>>)
        _ (1.7 ** $u)
        _ np.<<fmax|fmin>>($_, $_ + 0.0131)
        _ np.<<mod|fmod|floor_divide>>($_ + 0.0713, 0.6171)
        _ (np.<<floor|ceil|rint|trunc|sign>>($_ + 0.0713) * $u)
        _ (np.heaviside($_ - 0.0713, 0.5) * $_)
        _ np.modf($_ + 0.0713)[0]
        _ np.clip($_, -0.0713 - $p, $p + 0.0317)
        _ np.nan_to_num($_)
        _ (lambda z: np.where(z > 0.2131, np.sqrt(z), z))($_)
        _ (lambda z: np.log(z, out=np.zeros_like(z), where=z > 0.2131))($_)
        s math.<<tan|asin|acos|atanh|sinh|cosh|expm1|exp2|log1p|erf|erfc>>($u)
        s math.<<log2|log10|cbrt|gamma|lgamma|asinh>>($p)
        s math.<<atan2|pow|copysign|hypot>>($p, $u + 0.0713)
        s math.<<fmod|remainder>>($s + 0.0713, 0.6171)
        s (math.<<floor|ceil|trunc>>($s + 0.0713) * $u)
        s math.ldexp($u, int($int) % 2)
        s <<math.fsum|math.prod|sum|max|min>>(np.sin($n))
        s math.dist($n, $n + 0.0713)
        s divmod($s + 0.0713, 0.6171)[<<0|1>>]
    """,
    "special": """
        _ special.<<expit|log_expit|erf|erfc|ndtr|log_ndtr|softplus|i0e|i1>>($u)
        _ special.<<gammaln|digamma|entr|erfcx>>(0.3 + $p)
        _ special.<<logit|ndtri|erfinv>>(0.5 * $p)
        _ special.<<xlogy|xlog1py|rel_entr|betaln>>($p, $p)
        _ special.<<softmax|log_softmax>>($_, axis=<<0|-1>>)
        s special.logsumexp(<<$n|$nm>>)
        n special.logsumexp($nm, axis=1)
        n (lambda z: z / np.sum(z))((lambda z: np.exp(z - adcc.stop_gradient(z[0])))(np.sin($n)))
    """,
    "statistics": """
        _ np.<<cumsum|cumprod>>($u, axis=<<0|-1>>)
        _ np.<<add|maximum|minimum|logaddexp>>.accumulate($_)
        _ np.sort($_, axis=<<0|-1>>)
        _ (lambda z: z - z.<<mean|max|min|sum>>(axis=<<0|-1>>, keepdims=True))($_)
        s np.<<var|ptp|median|nansum|nanmean|nanmax|trapezoid>>($n)
        s np.std(ranked($n), ddof=<<0|1>>)
        s np.quantile($n, <<0.3|0.85>>)
        s np.average($n, weights=$n ** 2 + 0.3)
        s np.sum($n, where=$n > 0.0713)
        s np.max($n, initial=-0.3171, where=$n > 0.0713)
        s np.linalg.norm(<<$n|$nm>> + 0.0713<<|, 1|, np.inf>>)
        s $n[np.<<argmax|argmin>>(ranked($n))]
        s np.interp($s + 0.0713, np.arange(n) * 0.5 - 1, $n)
        s (0.3 * np.count_nonzero($n > 0.0713) * $s)
        s ($s if np.<<any|all>>($n > 0.0713) else $s)
        n np.<<var|median|ptp>>($nm, axis=1)
        n np.<<add|multiply|maximum>>.reduce(np.sin($mn), axis=0)
        n np.<<gradient|unwrap>>($n)
        n np.diff($n, <<prepend|append>>=$s)
        n np.bincount(at % n, weights=$m, minlength=n)
        n $n[np.argsort(ranked($n), kind="stable")]
        n np.interp($n + 0.0713, np.arange(n) * 0.5 - 1, $n)
        m $n[np.searchsorted(np.arange(n - 1) * 0.5 - 0.9713, $m)]
        3 np.histogram($n, 3, (-1.1713, 1.2317), weights=$n)[0]
        nn np.cov($nn)
    """,
    "arranging": """
        _ np.flip($_<<|, 0|, -1>>)
        _ np.roll($_, $int<<|, 0|, -1>>)
        _ np.<<squeeze|sum>>(np.expand_dims($_, 0), axis=0)
        _ np.stack([$_, $_])[$int % 2]
        _ np.select([$_ > 0.3171, $_ < -0.2131], [$_, $_], 0.4)
        _ np.array($_.tolist())
        n np.concatenate([$m, $n])[<<:n|m:|::-1>>][:n]
        n np.append($n[1:], $s)
        n np.insert(np.delete($n, $in), 1, $s)
        n np.pad($n, 1, mode="<<constant|edge|reflect|wrap|symmetric>>")[<<2:|:-2>>]
        n np.<<repeat|tile>>($n, 2)[1 : n + 1]
        n np.resize($m, n)
        n np.<<diag|diagonal>>($nn).copy()
        n $nm.<<ravel|flatten>>(<<|"F">>)[-n:].copy()
        n np.r_[$n[:-1], $s]
        n np.linspace($s, $s, n)
        n np.split(np.concatenate([$n, $n]), 2)[<<0|1>>]
        n np.apply_along_axis(lambda z: np.sin(z @ $m), 1, $nm)
        n np.vectorize(lambda z: z * $s if z > 0.0713 else -z)($n)
        n np.fromiter((e * $s for e in $n), x.dtype)
        n np.lib.stride_tricks.sliding_window_view(np.concatenate([$n, $3]), 4).mean(axis=1)
        nm $mn.reshape(<<n, m|-1, m|(n, -1)>>).copy()
        nm np.<<rot90|transpose|matrix_transpose>>($mn)
        nm np.<<tril|triu>>($nm, <<0|1|-1|k - 1>>)
        nm np.broadcast_to($m, (n, m)).copy()
        nm np.vstack([$m, $nm])[<<1:|:-1>>]
        nm np.column_stack([$n, $nm])[:, <<1:|:-1>>]
        nm np.multiply(*np.meshgrid($m, $n))
        nm np.stack([$m * e for e in $n])
        nm np.moveaxis($nm[:, :, None] * $3, -1, 0)[$int % 3]
        nm np.fromfunction(lambda i, j: np.sin(i - j * $s), (n, m))
        nn (np.diag($n) + np.eye(n, k=1) * $s)
        nn np.block([[$nm, $nn]])[:, 1 : n + 1]
    """,
    "indexing": """
        s (lambda z: np.sum(z[z > 0.0713] ** 2))(<<$n|$nm>>)
        s np.sum($n[$n > 0.0713][<<:1|1:|::-2>>])
        s np.sum($nm[$n > 0.0713, $im])
        s np.sum(np.<<compress|extract>>($n > 0.0713, $n))
        s np.sum($n[np.<<flatnonzero|nonzero|where>>($n > 0.0713)])
        s np.sum($nn[np.<<triu|tril>>_indices(n)] ** 2)
        s $nm.flat[$int % (n * m)]
        m $nm[at, <<np.arange(m)|at % m|$im>>]
        m np.take($n, at<<|, mode="wrap"|, mode="clip">>)
        m np.choose(at % 2, [$m, $m])
        m $n[at[::-1]][at % m]
        n $nm[np.arange(n), np.argmax(ranked($nm), axis=1)]
        n $nm[..., None][:, $im, 0]
        n $m[np.arange(n) * $int % m]
        3 $n[[$in, $in, $in]]
        nm $nn[:, at]
        mn $nn[at]
        nm $nn[np.ix_(np.arange(n)[::-1], at)]
        nm np.take_along_axis($nm, np.argsort(ranked($nm), axis=0, kind="stable"), 0)
        nm $n[(np.arange(n)[:, None] + at) % n]
    """,
    "products": """
        s np.<<dot|vdot|inner|vecdot>>($n, $n)
        s np.trace($nm<<|, 1|, -1>>)
        s np.einsum("i,ij,j", $n, $nm, $m)
        s np.tensordot($nm, $nm)
        s np.polyval($n, $u)
        _ np.polyval($3, $u)
        _ np.polynomial.<<polynomial.polyval|chebyshev.chebval|legendre.legval>>($u, $3)
        n np.einsum("<<ij,ij->i|ij,kj->i>>", $nm, $nm)
        n np.<<convolve|correlate>>($n, $n[:2], "same")
        n np.convolve($n, $m)[:n]
        n np.linalg.multi_dot([$nm, $mn, $n])
        n np.kron($m, $n)[-n:]
        3 np.cross($3, $3)
        nm np.<<add|subtract|multiply|maximum>>.outer($n, $m)
        nm np.vander(np.sin($n), m)
        nm np.einsum("ik,jk->ij", $nn, $mn)
        nn (np.stack([$nm, $nm]) @ $mn)[$int % 2]
        nn np.linalg.matrix_power(np.sin($nn) / n, <<2|3|k>>)
    """,
    "integers": """
        s (0.3 * (($int <<&|^|*|%>> 3) % 4) * $u)
        s (0.2 * (($int - 3) // 2 % 5 - (-$int) % 3) * $u)
        s (0.2 * (abs($int) % 3 * 4 >> k % 2) * $u)
        s ($int / (abs($int) + 1) * $u)
        s (0.3 * math.<<gcd|comb>>(abs(int($int)) % 4, 2) * $u)
        s (($cond) * $s)
        s (round($s + 0.0713) * $u)
        s (np.<<sum|max|min>>(at) / (n * m) * $s)
        s ($s if $int <<in|not in>> <<(0, 2)|at|range(1, n)>> else $s)
        m (at / n * $m)
        m ((at <<%|//>> 2) / n + $m)
        m (np.<<cumsum|sort|abs|sign|square>>(at) % 3 * np.sin($m))
        _ (($_ > 0.0713) * $_)
        _ ((($_ > 0.0713) <<&|^>> ~($_ > -0.2131)).astype(np.int32) - $_)
        _ ((2 * $_ + 0.0713).astype(<<np.int32|np.int64>>) * $u)
    """,
    "complex": """
        _ (($_ + 1j * $_) * ($_ - 0.5j)).<<real|imag>>
        _ (($_ + 1j * $_) / ($p + 1j * $_)).<<real|imag>>
        _ np.<<abs|angle>>($p + 1j * $_)
        _ np.<<exp|sin|cosh|tanh|conj|square>>($u + 1j * $u).<<real|imag>>
        _ np.<<sqrt|log>>($p + 1j * $_).<<real|imag>>
        _ np.cumsum($_ * np.exp(1j * $_), axis=0).imag
        s cmath.<<exp|sqrt|log|sin|atanh>>(complex(0.4 * $p, $u)).<<real|imag>>
        s (complex($p, $u) ** <<2|3|-1|0.5>>).real
        s cmath.phase(cmath.rect($p, $u) + 0.3)
        s np.<<vdot|dot>>($n + 1j * $n, $n * (0.3 - 0.8j)).<<real|imag>>
        s np.prod(np.exp(1j * $n)).real
        n (($nm + 1j * $nm) @ ($m - 0.5j)).<<real|imag>>
    """,
    "fourier": """
        _ np.fft.<<fft|ifft>>($_, axis=<<0|-1>>, norm="ortho").<<real|imag>>
        n np.fft.irfft(np.fft.rfft($n) * np.fft.rfft($m, n), n)
        n np.fft.fftshift(np.fft.ifft($n + 1j * $n).imag)
        nm np.fft.ifft2($nm).real
    """,
    "linalg": """
        s np.linalg.det(np.sin($nn) / 2)
        s np.linalg.det(np.outer($3, $3) / 3 + np.diag($3))
        s np.linalg.slogdet(regular($nn))[1]
        n np.linalg.solve(regular($nn), $n)
        3 np.linalg.solve(regular(np.outer($3, $3)), $3)
        nm np.linalg.solve(regular($nn), $nm)
        nn np.linalg.inv(regular($nn))
        nn np.linalg.cholesky(definite($nn))
        nn (np.linalg.qr(regular($nn))[<<0|1>>] ** 2)
        n np.linalg.<<eigvalsh|svdvals>>(definite($nn))
        nn (np.linalg.eigh(definite($nn))[1] ** 2)
        nn (lambda u, w, vt: u @ vt)(*np.linalg.svd(definite($nn)))
        n np.linalg.lstsq(np.vstack([definite($nn), $n]), np.append($n, $s))[0]
        n scipy.linalg.solve_triangular(definite($nn), $n, lower=<<True|False>>)
        n scipy.linalg.cho_solve(scipy.linalg.cho_factor(definite($nn)), $n)
        n scipy.linalg.lu_solve(scipy.linalg.lu_factor(regular($nn)), $n)
        nn scipy.linalg.<<toeplitz|circulant>>($n)
    """,
    "generators": """
        s sum(e * $u for e in $n<<| if e > 0.0713>>)
        s <<max|min>>((e * $s for e in $n if e > 0.0713), default=$s)
        s <<max|min>>($n, key=lambda e: abs(e - 0.0713))
        s sum(a * b for a, b in <<zip($n, $m)|itertools.pairwise($n)|itertools.product($3, $m)>>)
        s sum(map(lambda a, b: a * np.sin(b), $n, reversed($n)))
        s sum(<<filter|itertools.takewhile|itertools.dropwhile>>(lambda e: e > -0.2131, $n))
        s sum(itertools.islice(itertools.<<chain($m, $n)|cycle($n)|repeat($s)>>, 1, k + 2))
        s sum(itertools.islice(orbit($s, $u), k + 1))
        s sum(peaks($n, $s))
        s sum(itertools.starmap(operator.mul, itertools.combinations(np.sin($n[:3]), 2)))
        s next((e for e in $n if e > 0.0713), $s)
        s functools.reduce(lambda a, b: np.sin(a * b + $s), $n, $s)
        s functools.partial(blend, $s, by=$u)(*[$s])
        s sorted($n<<|, reverse=True>>)[$in]
        s ($s if <<any|all>>(e > 0.0713 for e in $n) else $s)
        n np.array(list(itertools.accumulate($n, lambda a, b: np.sin(a) * b)))
        n sum(row * e for row, e in zip($mn, np.sin($m)))
    """,
    "dicts": """
        _ {0: $_, 1: $_}[$int % 2]
        _ dict(a=$_, b=$_)["a" if $cond else "b"]
        _ blend(**{"a": $_, "b": $_, "by": $u})
        s {0: $s, 2: $s}.get($int, $s)
        s sum({key: np.sin(e) for key, e in zip("ab", ($s, $s))}.values())
        _ {"sin": np.sin, "cos": np.cos}["sin" if $cond else "cos"]($_)
    """,
}


def _rows(text):
    rows = {}
    for line in text.strip().splitlines():
        shape, _, phrase = line.strip().partition(" ")
        rows.setdefault(shape, []).append(phrase)
    return rows


PHRASES = {feature: _rows(text) for feature, text in _TEXT.items()}
