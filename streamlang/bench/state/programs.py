"""Stream kernels as a signal-processing or a data engineer would write them, with no hints."""

import math
from collections.abc import Iterator

import streamlang as sl

Numbers = sl.Stream[sl.f64]
Keys = sl.Stream[sl.i64]
Sections = sl.Matrix[sl.f64]
Frame = sl.Array[sl.f64]
CHANNELS = 16


@sl.kernel
def cascade(xs: Numbers, sos: Sections) -> Iterator[sl.f64]:
    z = sl.scratch(sl.f64, len(sos), 2)
    for x in xs:
        for s in range(len(sos)):
            b0, b1, b2, _, a1, a2 = sos[s]
            y = b0 * x + z[s, 0]
            z[s, 0] = b1 * x - a1 * y + z[s, 1]
            z[s, 1] = b2 * x - a2 * y
            x = y
        yield x


@sl.kernel
def cascades(frames: sl.Stream[Frame], sos: Sections) -> Iterator[Frame]:
    z = sl.scratch(sl.f64, len(sos), 2, CHANNELS)
    for frame in frames:
        xs = frame.copy()
        for s in range(len(sos)):
            b0, b1, b2, _, a1, a2 = sos[s]
            for c in range(CHANNELS):
                y = b0 * xs[c] + z[s, 0, c]
                z[s, 0, c] = b1 * xs[c] - a1 * y + z[s, 1, c]
                z[s, 1, c] = b2 * xs[c] - a2 * y
                xs[c] = y
        yield xs


@sl.kernel
def lms(pairs: sl.Stream[tuple[sl.f64, sl.f64]], taps: sl.i32, rate: sl.f64) -> Iterator[sl.f64]:
    weights, line = sl.scratch(sl.f64, taps), sl.scratch(sl.f64, taps)
    for x, wanted in pairs:
        for k in range(taps - 1, 0, -1):
            line[k] = line[k - 1]
        line[0] = x
        y = 0.0
        for k in range(taps):
            y += weights[k] * line[k]
        error = wanted - y
        for k in range(taps):
            weights[k] += rate * error * line[k]
        yield error


@sl.kernel
def sessions(times: Keys, gap: sl.i64) -> Iterator[sl.i32]:
    last, count = sl.i64(0), 0
    for t in times:
        if count and t - last > gap:
            yield count
            count = 0
        last, count = t, count + 1
    if count:
        yield count


@sl.kernel
def histogram(xs: Numbers, bins: sl.i32) -> sl.Array[sl.i32]:
    counts = sl.scratch(sl.i32, bins)
    for x in xs:
        counts[int(x * bins)] += 1
    return counts


@sl.kernel
def total(xs: Numbers) -> sl.f64:
    result = 0.0
    for x in xs:
        result += x
    return result


@sl.kernel
def pendulum(pushes: Numbers) -> Iterator[sl.f64]:
    angle, speed = 0.0, 0.0
    for push in pushes:
        for _ in range(32):
            speed += 0.01 * (push - math.sin(angle) - 0.1 * speed)
            angle += 0.01 * speed
        yield angle


@sl.program
def filtered(xs: Numbers, sos: Sections) -> Numbers:
    return xs.apply(cascade, sos=sos)


@sl.program
def filtered_frames(frames: sl.Stream[Frame], sos: Sections) -> sl.Stream[Frame]:
    return frames.apply(cascades, sos=sos)


@sl.program
def filtered_by_key(channels: sl.Stream[sl.u8], xs: Numbers, sos: Sections) -> Numbers:
    return xs.group_by(channels).apply(cascade, sos=sos)


@sl.program
def adapted(xs: Numbers, wanted: Numbers, taps: sl.i32, rate: sl.f64) -> Numbers:
    return sl.zip(xs, wanted).apply(lms, taps=taps, rate=rate)


@sl.program
def session_sizes(times: Keys, gap: sl.i64) -> sl.Stream[sl.i32]:
    return times.apply(sessions, gap=gap)


@sl.program
def counted(xs: Numbers, bins: sl.i32) -> sl.Array[sl.i32]:
    return xs.apply(histogram, bins=bins)


@sl.program
def totals(keys: Keys, xs: Numbers) -> sl.Stream[tuple[sl.i64, sl.f64]]:
    return xs.group_by(keys).apply(total)


@sl.program
def pendulums(keys: Keys, pushes: Numbers) -> Numbers:
    return pushes.group_by(keys).apply(pendulum)
