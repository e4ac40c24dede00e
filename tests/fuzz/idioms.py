"""Statements with holes, by feature. They have the holes of `phrases.py`, and these:

    $Ws  $Wn  $Wnm    a place of that shape, to be written
    $Vs  $Vn  $Vm     a variable, old or new, to be assigned
    $block            a line that stands for an indented block, which may jump or return
    name_             a new variable

A blank line parts them.
"""

import textwrap

_TEXT = {
    # What loop passes look for, and the near misses that they must leave alone
    "loops": """
        u_, j_, r_ = $Wn, n - <<0|1|2>> + k % 2, $s
        for i_ in range(<<n - j_|j_, n>>):
            r_ = np.sin(r_ + u_[j_] * <<u_[i_]|u_[j_ + i_ % 1]|(3 // (n - j_))>>)
        $Vs = r_

        u_, r_ = $Wn, 0.0
        for i_ in range(n):
            r_ += 0.3 * np.sin(u_[i_] * <<u_[i_ - 1]|$s>>)
        u_[<<$in|:|1:>>] <<=|*=>> $u
        $Vs = r_

        u_, r_ = $Wn, $s
        if $cond:
            r_ = np.sin(u_ @ $n)
        u_[<<$in|:>>] <<=|*=>> $u
        $Vs = r_

        u_, w_ = $Wn, $Wn
        for i_ in range(<<1, n - 1|n - 2, 0, -1>>):
            u_[i_ + <<0|0|1|-1>>] <<=|+=|*=>> 0.6 * np.sin(<<u_|w_>>[i_ - 1] * <<u_|w_>>[i_ + <<0|1>>] + $s)

        u_, w_ = np.<<zeros|ones>>(n, x.dtype), $Wn
        for i_ in range(<<n|n|n - 1|1, n|0, n, 2>>):
            u_[i_] <<=|+=>> 0.5 * np.sin(w_[i_] * <<$s|u_[i_ - 1]>>)
        for i_ in range(n):
            w_[<<i_|i_|n - 1 - i_>>] <<=|*=>> np.cos(u_[<<i_|i_ - 1|(i_ + 1) % n|0>>])

        u_, j_, r_ = $Wn, <<0|k % 2|-n>>, $s
        for i_ in range(n // 2):
            r_ = np.sin(r_ + u_[j_] * $s)
            j_ += <<1|1 + i_ % 2|int(r_ > 0.0713)>>
            u_[j_ - 1] *= np.cos(r_)
        $Vs = r_ * u_[j_ % n]

        u_, w_ = $n.copy(), np.zeros(n, x.dtype)
        for i_ in range(k + <<0|1>>):
            w_[<<1:|:-1>>] = np.sin(u_[1:] * u_[:-1] + $s)
            <<u_, w_ = w_, u_|u_[:] = w_|u_[1:] = w_[1:]|u_ = w_>>
        $Vn = 0.6 * (u_ + w_[::-1])

        u_, w_ = $Wnm, $Wm
        for i_ in range(n):
            for j_ in range(<<m|m|min(i_, m)|1, m>>):
                <<u_[i_, j_]|w_[j_]|u_[i_, 0]>> <<+=|-=|=>> 0.3 * np.sin(<<w_[j_]|u_[i_ - 1, j_]|w_[0]>> * x[i_])

        u_, r_ = np.zeros(3, x.dtype), $s
        for i_ in range(n):
            u_[<<0|i_ % 3|k % 3>>] = np.sin(r_ * $n[i_])
            r_ = 0.5 * u_[<<0|1|(i_ + 1) % 3>>] + 0.4 * np.cos(r_)
        $Vs = r_ * u_[$int % 3]

        a_, b_, c_ = $s, $s, 0.0
        for e_ in $n:
            if e_ > 0.0713:
                c_ += 0.3 * np.sin(a_ * e_)
            a_, b_ = <<b_|np.sin(b_ + e_)|np.cos(c_)>>, <<a_|np.sin(a_ * e_)|max(a_, e_ + 0.0131)>>
        $Vs = 0.3 * (a_ - b_ * c_)
    """,
    "exceptions": """
        try:
            r_ = $n[$int + k] * $s
            $Wn[0] = 0.5 * r_
        except <<IndexError|LookupError|Exception|(ValueError, IndexError)>>:
            r_ = $s
        $Vs = 0.5 * r_

        try:
            $Wn[:] *= np.cos($n)
            if $cond:
                raise <<ValueError|KeyError>>("caught")
            $Ws = $s
        except (ValueError, KeyError):
        $block
        else:
            $Wn[-1] *= $u

        r_ = $s
        try:
            for i_ in range(n + 1):
                r_ = np.sin(r_ * $n[i_ + k] + $s)
        except IndexError:
            r_ *= $u
        finally:
            $Wn[-1] = 0.5 * r_
        $Vs = r_

        r_ = $n
        try:
            try:
                r_ = np.sin(r_ * $m)
            except ValueError:
                r_ = r_ * 0.6 * $s
                if $cond:
                    raise
        except ValueError:
            r_ = -r_
        $Vs = 0.3 * np.sum(np.sin(r_))

        c_, j_, r_ = $cond, int($int) % 3, $u
        try:
            assert c_
            r_ *= 2 // j_ * 0.5
        except AssertionError:
            r_ *= $u
        except ZeroDivisionError:
        $block
        $Vs = r_

        r_ = 0.0
        for e_ in $n:
            try:
                r_ = np.sin(r_ + guarded(e_, $s))
            except ValueError:
                <<continue|break|r_ *= e_>>
        $Vs = r_
    """,
    "dicts": """
        d_ = {"a": $n, "b": $Wn, "c": $s}
        for i_ in range(k):
            d_["a"], d_["b"] = np.sin(d_["b"] * d_["c"]), d_["a"]
            d_["c"] *= $u
        if $cond:
        $block
        $Vn = d_[<<"a"|"b"|"a" if k % 2 else "b">>]

        d_ = {0: $s, 1: $s, 2: $s}
        for i_ in range(n):
            d_[<<0|1>>] += 0.3 * np.sin($n[i_] * d_[(i_ + k) % 3])
        $Vs = 0.3 * sum(e / (key + 1) for key, e in d_.items())

        d_ = dict(u=$Wn, w=$s)
        e_ = <<d_|d_.copy()|{**d_}|dict(d_)>>
        if $cond:
            e_.update(w=$s)
            e_["u"] *= np.cos($n)
        $Vn = 0.6 * d_["u"] * d_.pop("w")

        d_ = types.SimpleNamespace(u=$n, w=$s)
        e_ = d_ if $cond else types.SimpleNamespace(u=$Wn, w=$s)
        e_.w = $s
        e_.u *= np.cos(d_.w)
        $Vn = 0.6 * d_.u * d_.w
    """,
    "generators": """
        def g_(z):
            for i_ in range(n):
                z = np.sin(z * $Wn[i_] + $s)
                if $cond:
                    yield z
            yield <<z * $u|from np.sin($m)>>
        r_ = 0.0
        for e_ in g_($s):
            r_ = np.sin(r_ + e_)
            $Wn[$in] *= np.cos(e_)
            if r_ > 0.8713:
                <<break|continue>>
        $Vs = r_

        g_ = (e * $u for e in $Wn)
        $Wn[$in] = $s
        $Vs = 0.3 * sum(g_)

        g_ = iter($n)
        r_ = next(g_)
        for e_ in g_:
            r_ = np.sin(r_ - e_ * $s)
        $Vs = r_

        for i_, e_ in enumerate(orbit($s, $u)):
            $Wn[i_ % n] = e_
            if i_ >= k:
                break
    """,
    "syntax": """
        match int($int) % 3, $s:
            case 0, e_ if e_ > 0.0713:
                r_ = e_ * $u
            case 1, e_:
                r_ = np.cos(e_)
            case _:
                r_ = $s
        $Vs = r_

        match Pair($s, $n):
            case Pair(w=w_, u=u_) if w_ > 0.0713:
                r_ = u_ * math.sin(w_)
            case Pair(_, u_):
                r_ = u_
        $Vn = r_

        if (r_ := $s) > 0.0713:
        $block
        $Vs = r_

        a_, *r_, b_ = $s, $s, $s, $s
        $Vs = 0.3 * (a_ * b_ + r_[$int % 2])

        r_ = None
        for e_ in $mn:
            if e_[0] > 0.0713 and (r_ is None or e_[-1] + 0.0131 < r_[-1]):
                r_ = e_
        $Vn = $n if r_ is None else r_

        with np.errstate(all="ignore"):
        $block

        r_ = <<1|0.5>>
        for i_ in range(k + 1):
            r_ = np.sin(r_ * $n + 0.3)
        $Vn = r_

        r_ = Phase.SOLID if $cond else Phase.LIQUID
        for i_ in range(k):
            $Wn[i_ % n] *= $u if r_ is Phase.SOLID else r_.value
            r_ = Phase.SOLID if $cond else r_

        r_ = (Spin($s, $s) * Spin($u, 0.3) + Spin($s, $s)).halved
        $Vs = 0.5 * np.sin(abs(r_))

        r_ = dataclasses.replace(Cell($s, $Wn), w=$s)
        $Vs = r_.energy()

        r_ = [$s, $s]
        for e_ in $n:
            <<heapq.heappush|bisect.insort>>(r_, float(e_) + 0.0131 * len(r_))
        r_.<<sort|reverse>>()
        $Vs = 0.5 * (r_[0] - r_[$in])
    """,
    "indexing": """
        $Wn[$n > 0.0713] <<=|*=>> <<$u|0.0>>

        r_ = $nm > 0.0713
        $Wnm[r_] <<=|+=|*=>> np.sin($nm[r_])

        $Wnm[$n > 0.0713] = $m

        $Wnm[at, np.arange(m)] <<=|+=|*=>> np.sin($m)

        $Wnm[at] <<=|+=>> 0.5 * <<$m|$s|$nm[at]>>

        $Wnm[:, at % m] = $nm

        $Wn[[$in, $in, $in]] <<=|+=>> 0.5 * $3

        np.<<add|subtract|multiply|maximum>>.at($Wn, at, 0.7 * np.sin($m))

        np.<<put($Wn, at, $m)|putmask($Wn, $n > 0.0713, $n)|copyto($Wn, $n, where=$n > 0.0713)>>

        np.fill_diagonal($Wnm, $s)

        np.<<add|multiply>>(0.6 * $n, np.sin($n), out=$Wn<<|, where=$n > 0.0713>>)

        np.matmul(0.3 * np.sin($nm), $m, out=$Wn)

        $Wn.sort()

        r_ = $nm.copy()
        r_.<<reshape(-1)|ravel()>>[::2] *= $u
        $Vm = r_[$in]
    """,
    "complex": """
        z_ = $n + 1j * $n
        for i_ in range(k):
            z_ = z_ * np.exp(1j * z_.real) * 0.8
            z_[i_ % n] += complex($u, $u) * 0.3
        z_.imag *= $u
        $Vn = 0.4 * (z_.real + z_.imag)

        z_ = 0j
        for e_ in $n:
            z_ = 0.5 * z_ * cmath.exp(1j * e_) + (e_ if $cond else 0.5j)
        $Vs = 0.5 * z_.<<real|imag>>
    """,
    "prange": """
        r_, u_ = 0.0, $n
        for i_ in adcc.prange(n):
            r_ += np.sin(u_[i_] * $s + <<u_[i_ - 1]|A[i_] @ v|np.sum(u_[:i_])>>)
        $Vs = r_ / n

        r_, u_ = np.zeros(n, x.dtype), $m
        for i_ in adcc.prange(m):
            r_[at[i_]] += 0.3 * np.sin(u_[i_] * $s)
        $Vn = r_

        r_, u_ = $nm.copy(), $m
        for i_ in adcc.prange(n):
            e_ = np.sin(r_[i_] * u_ + x[i_])
            r_[i_] = e_ * e_[::-1]
        $Vm = r_[$in]
    """,
    "checkpoint": """
        u_, r_ = $n.copy(), $s
        for i_ in adcc.checkpoint(range(2 * k + 1)<<|, snapshots=1|, snapshots=2>>):
            <<u_[1:]|u_[:-1]>> = np.sin(u_[1:] * r_ + 0.5 * u_[:-1] * $s)
            r_ = 0.5 * r_ + 0.4 * u_[i_ % n] * $u
        $Vn = u_ * np.cos(r_)

        u_ = $n
        for i_ in adcc.checkpoint(range(2 * k + 1)<<|, snapshots=2>>):
            u_ = np.sin(0.5 * u_[::-1] * $n + 0.3)
            $Wn[i_ % n] *= np.cos(u_[0])
        $Vn = u_
    """,
}

IDIOMS = {feature: textwrap.dedent(text).strip().split("\n\n") for feature, text in _TEXT.items()}
