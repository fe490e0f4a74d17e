"""Second-order SMO (Fan, Chen and Lin 2005) on working sets, for many machines in one compiled call.

A variable is a signed weight beta = y·alpha, between 0 and its `limit` y·C. Its residual is
y − Σ beta·kernel. A machine is solved when no variable that can rise has a residual more than `tol` above one
that can fall: libsvm's rule. Weights and residuals are float64, whatever the kernel's precision.
"""

from typing import NamedTuple

import numpy as np

from nearwise.pairwise.compiled import compiled, helper
from nearwise.types import Array

WORKING_SET = 512
_PLACE = 1023  # the low bits of a sort key, which carry its place in the working set
_NONE, _MAGNITUDE = -(2**63), 2**63 - 1
_FAR = 1e300


class State(NamedTuple):
    """Machine m owns variables `first[m]:first[m + 1]` and runs `first_run[m]:first_run[m + 1]`."""

    first: Array
    row: Array  # each variable's row in the cache
    limit: Array
    beta: Array
    residual: Array
    first_run: Array
    runs: Array  # consecutive rows in one band: first variable (within the machine), length, band, offset
    work: Array  # each machine's working set, the newest first
    work_size: Array
    gap: Array
    steps: Array
    support: Array  # the count of variables that are not 0
    intercept: Array


@helper(inline="always")
def _ordered(value: float) -> int:
    """An integer that sorts as the value does. Maxima of integers vectorise; those of floats do not."""
    bits = _bits(value)
    return bits ^ ((bits >> 63) & _MAGNITUDE)


@helper(inline="always")
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@helper(inline="always")
def _unordered(key: int) -> float:
    return np.int64(key ^ ((key >> 63) & _MAGNITUDE)).view(np.float64)


@helper
def _pulls(side: float, limit: Array, beta: Array, residual: Array, out: Array) -> float:
    """How strongly each variable is pulled up (side 1) or down (−1), where it is free to go; and the most."""
    top = _NONE
    for t in range(len(beta)):
        out[t] = pull = side * residual[t] if side * beta[t] < max(side * limit[t], 0.0) else -_FAR
        top = max(top, _ordered(pull))
    return _unordered(top)


@helper
def _take_strongest(pulls: Array, low: float, top: float, wanted: int, work: Array, size: int) -> int:
    """Append about `wanted` of the strongest pulls above `low`. Counting vectorises, so it beats a heap."""
    high, count, cut = top, 0, low
    for _ in range(12):
        above = 0
        for t in range(len(pulls)):
            above += pulls[t] > cut
        if above >= wanted or cut == low:
            low, count = cut, above
            if 4 * count <= 5 * wanted:
                break
        else:
            high = cut
        cut = (low + high) / 2
    # Of more than are wanted (ties, as at the start), take some at even steps, and the very strongest.
    credit = 0
    for t in range(len(pulls)):
        if pulls[t] > low:
            credit += wanted - 1
            if credit >= count or pulls[t] == top:
                credit -= count * (credit >= count)
                top = _FAR if pulls[t] == top else top
                work[size] = t
                size += 1
    return size


@helper
def _choose(
    limit: Array, beta: Array, residual: Array, work: Array, size: int, fresh: int, tol: float, pulls: Array
) -> tuple[int, float, float]:
    """Renew a working set. Returns its size (0 once solved), the KKT gap and the middle of that gap."""
    up, down = pulls[0, : len(beta)], pulls[1, : len(beta)]
    most_up = _pulls(1.0, limit, beta, residual, up)
    most_down = _pulls(-1.0, limit, beta, residual, down)
    if min(most_up, most_down) == -_FAR:  # one side has no rows, so the other always wins
        return 0, 0.0, 1.0 * (most_up > -_FAR) - 1.0 * (most_down > -_FAR)
    gap, middle = most_up + most_down, (most_up - most_down) / 2
    if gap < tol:
        return 0, gap, middle
    if len(beta) <= min(2 * fresh, len(work)):
        for t in range(len(beta)):
            work[t] = t
        return len(beta), gap, middle
    # Keeping the free variables of the set before stops successive sets from undoing each other.
    kept, count = np.empty(len(work), np.int32), 0
    for s in range(size):
        t = work[s]
        if up[t] > -_FAR and down[t] > -_FAR and count < len(work) - fresh:
            kept[count], up[t], down[t] = t, -_FAR, -_FAR
            count += 1
    size = _take_strongest(up, -most_down, most_up, fresh // 2, work, np.int64(0))  # a plain 0 would compile it twice
    for s in range(size):
        down[work[s]] = -_FAR
    size = _take_strongest(down, -most_up, most_down, fresh // 2, work, size)
    for s in range(count):
        work[size + s] = kept[s]
    return size + count, gap, middle


@helper(fastmath={"contract", "nnan", "nsz"})
def _best_partner(r: Array, beta: Array, low: Array, diagonal: Array, kernel: Array, i: int) -> tuple[int, float]:
    """The variable whose fall, against a rise of i, gains most; and the largest violation with i."""
    best, widest, ri, di = _NONE, _NONE, r[i], diagonal[i]
    for t in range(len(r)):
        drop = max(ri - r[t], 0.0) if beta[t] > low[t] else 0.0
        gain = drop * drop / max(di + diagonal[t] - 2.0 * kernel[t], 1e-12)
        best = max(best, (_bits(gain) & ~_PLACE) | t)
        widest = max(widest, _bits(drop) & _MAGNITUDE)
    return best & _PLACE, np.int64(widest).view(np.float64)


@helper(fastmath={"contract"})
def _shift(r: Array, beta: Array, high: Array, a: Array, b: Array, step: float) -> int:
    """Update residuals after a step. Returns the variable with the largest one that can rise, or −1."""
    best = _NONE
    for t in range(len(r)):
        r[t] = value = r[t] - step * (np.float64(a[t]) - b[t])
        best = max(best, (_ordered(value) & ~_PLACE) | t if beta[t] < high[t] else _NONE)
    return -1 if best == _NONE else best & _PLACE


@helper
def _gather(values: Array, where: Array, runs: Array, row: int, places: Array, out: Array) -> None:
    """One kernel row at the working set's columns. `places` has each one's run, and offset in a segment."""
    starts = places[2]
    for k in range(len(runs)):
        starts[k] = where[runs[k, 2], row] % len(values)
    for t in range(len(out)):
        out[t] = values[np.uint64(starts[np.uint64(places[0, t])] + places[1, t])]


@helper(fastmath={"contract", "reassoc"})
def _spread(values: Array, where: Array, runs: Array, rows: Array, moves: Array, residual: Array) -> None:
    """Subtract move·kernel row from all residuals, four rows at a time. Both come padded to a multiple."""
    for s in range(0, len(rows), 4):
        ma, mb, mc, md = moves[s], moves[s + 1], moves[s + 2], moves[s + 3]
        for k in range(len(runs)):
            part = residual[runs[k, 0] : runs[k, 0] + runs[k, 1]]
            band = runs[k, 2]
            offset = runs[k, 3]
            a = values[where[band, rows[s]] % len(values) + offset :]
            b = values[where[band, rows[s + 1]] % len(values) + offset :]
            c = values[where[band, rows[s + 2]] % len(values) + offset :]
            d = values[where[band, rows[s + 3]] % len(values) + offset :]
            for j in range(len(part)):
                part[j] -= ma * a[j] + mb * b[j] + mc * c[j] + md * d[j]


@helper(fastmath={"contract", "reassoc"})
def _newton_direction(kernel: Array, free: Array, r: Array, ridge: float) -> Array:
    """The move of the free variables, with sum 0, that levels their residuals. The last takes up the sum."""
    count, p = len(free) - 1, free[-1]
    lower, move = np.empty((count, count)), np.empty(count + 1)
    for s in range(count):  # Cholesky's factor, and the forward substitution with it
        a, total = free[s], r[free[s]] - r[p]
        for t in range(s + 1):
            value = np.float64(kernel[a, free[t]]) - kernel[a, p] - kernel[p, free[t]] + kernel[p, p]
            for u in range(t):
                value -= lower[s, u] * lower[t, u]
            if t < s:
                lower[s, t] = value / lower[t, t]
                total -= lower[s, t] * move[t]
            else:
                lower[s, s] = np.sqrt(max(value, 0.0) + ridge)
        move[s] = total / lower[s, s]
    move[count] = 0.0
    for s in range(count - 1, -1, -1):
        move[s] /= lower[s, s]
        move[count] -= move[s]
        for t in range(s):
            move[t] -= lower[s, t] * move[s]
    return move


@helper(fastmath={"contract", "reassoc"})
def _newton(kernel: Array, loaded: Array, local: Array, noise: float) -> float:
    """Move all free variables at once, again after each one that meets a bound. Returns the cost in steps.

    With a large C or unscaled features SMO zigzags along narrow valleys for millions of steps. This walks
    down them.
    """
    size, cost = len(kernel), 0.0
    r = local[0]
    beta = local[1]
    low = local[2]
    high = local[3]
    diagonal = local[4]
    free, change = np.empty(size, np.int64), np.empty(size)
    while True:
        count, largest = 0, 0.0
        for t in range(size):
            change[t] = 0.0
            if loaded[t] and low[t] < beta[t] < high[t]:
                free[count], largest = t, max(largest, abs(diagonal[t]))
                count += 1
        cost += 2 + count / 2 + count**3 / (4 * size)
        if count < 3:
            return cost
        move = _newton_direction(kernel, free[:count], r, noise * largest)
        slope, curvature, step, blocked = 0.0, 0.0, _FAR, -1
        for s in range(count):
            for t in range(size):
                change[t] += move[s] * kernel[free[s], t]
        for s in range(count):
            t = free[s]
            slope += move[s] * r[t]
            curvature += move[s] * change[t]
            room = ((high[t] if move[s] > 0 else low[t]) - beta[t]) / move[s] if move[s] else _FAR
            if room < step:
                step, blocked = room, s
        if not (0 < slope < _FAR and abs(curvature) < _FAR):
            return cost
        if slope < curvature * step:
            step, blocked = slope / curvature, -1
        for s in range(count):
            t = free[s]
            edge = high[t] if move[s] > 0 else low[t]
            beta[t] = edge if s == blocked else min(max(beta[t] + step * move[s], low[t]), high[t])
        for t in range(size):
            r[t] -= step * change[t]
        if blocked < 0:
            return cost


@helper
def _improve(
    values: Array, where: Array, diagonal: Array, runs: Array, row: Array, limit: Array, weights: Array,
    residual: Array, work: Array, tol: float, scratch: Array, slow: bool,
) -> int:  # fmt: skip
    """Solve for one working set with the other variables fixed. Returns the count of steps."""
    size = len(work)
    local = np.empty((5, size + 4))
    places = np.empty((4, max(size + 4, len(runs))), np.int64)
    r = local[0, :size]
    beta = local[1, :size]
    low = local[2, :size]
    high = local[3, :size]
    diag = local[4, :size]
    kernel, loaded = scratch[: size * size].reshape(size, size), places[3]
    for s in range(size):
        t, k = work[s], 0
        r[s], beta[s], diag[s] = residual[t], weights[t], diagonal[row[t]]
        low[s], high[s], loaded[s] = min(limit[t], 0.0), max(limit[t], 0.0), 0
        while t >= runs[k, 0] + runs[k, 1]:
            k += 1
        places[0, s], places[1, s] = k, t - runs[k, 0] + runs[k, 3]
        kernel[0, s] = 0
    i = 0
    j = 0
    step = 0.0
    steps = 0
    next_newton = size / 4 if slow else 8.0 * size
    while steps < 32 * size:
        i = _shift(r, beta, high, kernel[i], kernel[j], step)
        if i < 0:
            break
        if not loaded[i]:  # most rows of a working set are never needed
            _gather(values, where, runs, row[work[i]], places, kernel[i])
            loaded[i] = 1
        j, gap = _best_partner(r, beta, low, diag, kernel[i], i)
        if gap < tol:
            break
        if not loaded[j]:
            _gather(values, where, runs, row[work[j]], places, kernel[j])
            loaded[j] = 1
        steps += 1
        if steps >= next_newton:  # SMO then gets as much time as Newton took
            step = 0.0
            next_newton = steps + _newton(kernel, loaded, local, 1e-6 if values.itemsize == 4 else 1e-14)
            continue
        rise, fall = high[i] - beta[i], beta[j] - low[j]
        step = min((r[i] - r[j]) / max(diag[i] + diag[j] - 2.0 * kernel[i, j], 1e-12), min(rise, fall))
        beta[i] = high[i] if step == rise else beta[i] + step
        beta[j] = low[j] if step == fall else beta[j] - step
    else:
        _shift(r, beta, high, kernel[i], kernel[j], step)
    count, moved, moves = 0, places[0], local[2]
    for s in range(size):
        t = work[s]
        if size == len(weights):
            residual[t] = r[s]
        elif beta[s] != weights[t]:
            moved[count], moves[count] = row[t], beta[s] - weights[t]
            count += 1
        weights[t] = beta[s]
    while count % 4:
        moved[count], moves[count] = moved[0], 0.0
        count += 1
    _spread(values, where, runs, moved[:count], moves, residual)
    return steps + 1


@compiled
def advance(
    state: State, machines: Array, values: Array, where: Array, diagonal: Array,
    tol: float, fresh: int, allowance: int,
) -> None:  # fmt: skip
    """Work on each machine until it is solved or has used its allowance of steps, then leave its next set.

    With an allowance of 0, only the set that was left before is solved, so its rows can be fetched between.
    """
    longest = 0
    for m in machines:
        longest = max(longest, state.first[m + 1] - state.first[m])
    pulls = np.empty((2, longest))
    scratch = np.empty(min(longest, WORKING_SET) ** 2, values.dtype)
    for m in machines:
        start, stop = state.first[m], state.first[m + 1]
        limit = state.limit[start:stop]
        beta = state.beta[start:stop]
        residual = state.residual[start:stop]
        runs = state.runs[state.first_run[m] : state.first_run[m + 1]]
        work = state.work[m]
        size, gap, spent, middle = state.work_size[m], state.gap[m], 0, 0.0
        while True:
            if size:
                aim = tol * 0.999 if size == len(beta) else max(tol * 0.9, gap / 10)
                spent += _improve(
                    values, where, diagonal, runs, state.row[start:stop], limit, beta, residual, work[:size],
                    aim, scratch, state.steps[m] + spent > 20 * len(beta),
                )  # fmt: skip
            size, gap, middle = _choose(limit, beta, residual, work, size, fresh, tol, pulls)
            if size == 0 or spent >= allowance:
                break
        total, free, support = 0.0, 0, 0
        for t in range(len(beta)):
            if beta[t] != 0:
                support += 1
                if beta[t] != limit[t]:
                    total += residual[t]
                    free += 1
        state.work_size[m] = size
        state.gap[m] = gap
        state.intercept[m] = total / free if free else middle
        state.steps[m], state.support[m] = state.steps[m] + spent, support


@compiled
def mark_wanted(state: State, machines: Array, room: int, widths: Array, wanted: Array) -> int:
    """Mark the segments that machines' working sets read, while they surely fit. Returns how many did.

    Machines also wait while those before them fill the ring with support vectors, which they will read again.
    """
    used = live = 0
    for place, m in enumerate(machines):
        runs = state.runs[state.first_run[m] : state.first_run[m + 1]]
        width = 0
        for k in range(len(runs)):
            width += widths[runs[k, 2]]
        live += state.support[m] * width
        if place and (used + state.work_size[m] * width > room or live > 2 * room):
            return place
        for k in range(len(runs)):
            for s in range(state.work_size[m]):
                row = state.row[state.first[m] + state.work[m, s]]
                used += widths[runs[k, 2]] * (not wanted[runs[k, 2], row])
                wanted[runs[k, 2], row] = True
    return len(machines)
