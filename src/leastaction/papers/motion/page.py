"""The page's text and tables. Every result in it is computed from the runs."""

import numpy as np

from leastaction.papers.motion import pictures
from leastaction.papers.motion.methods import ADAM, ALONE, BOTH, MOTION, MotionMethod
from leastaction.papers.motion.network import CHANNELS, KERNEL
from leastaction.papers.motion.pictures import MotionResults
from leastaction.papers.motion.trial import PERIOD, held_out_video
from leastaction.papers.motion.video import CLIP, DIGITS, SCALE, SHIFT, SIDE, TURN
from leastaction.report.page import Listing, Page, PagePart, Section

_SHOWN_LAW = "Gradient"
_LEAD = (
    "Betti, Gori, Marullo and Melacci (2020) propose to train deep networks on streams by "
    "constraints that need no labels, and name coherence under motion as one. They did not run "
    "it, so this experiment is our own. The video is simulated, and its flow is exact."
)


def page(results: MotionResults, clips: int) -> Page:
    frames, film = clips * CLIP, held_out_video(0)
    first = {method: each[0] for method, each in results.items() if method.name == _SHOWN_LAW}
    errors: list[PagePart] = [
        _finding(results),
        pictures.errors(results, frames),
        _summary(results),
    ]
    sections = [
        Section("The video and the network", [*_setting(frames), pictures.video(film)]),
        Section("Errors", errors),
        Section("Features", [pictures.features(first, film), pictures.kernels(first)]),
        Section("Settings", [_settings(results)]),
    ]
    return Page("Coherence under motion", _LEAD, sections)


def each_run(results: MotionResults) -> Listing:
    """Each seed's own errors."""
    rows = [
        [method.name, method.terms, seed, outcome.held_out, outcome.live]
        for method, outcomes in results.items()
        for seed, outcome in enumerate(outcomes)
    ]
    return Listing("runs", "", ["method", "terms", "seed", "held-out error", "live error"], rows)


def _setting(frames: int) -> list[str]:
    least, most = np.degrees(TURN)
    return [
        (
            f"The video has {frames:,} frames of {SIDE} × {SIDE} pixels, and one in {PERIOD} has a "
            f"label. Each clip of {CLIP} frames shows one image of a digit "
            f"({', '.join(map(str, DIGITS))}). It turns by {least:.0f}° to {most:.0f}° a frame, "
            f"changes scale by up to {SCALE - 1:.0%}, and strays up to {SHIFT:g} pixels along each "
            "axis. The held-out video is made of other images. All are from the 8 × 8 digits of "
            "Alpaydin and Kaynak (1998), UCI Machine Learning Repository, as shipped with "
            "scikit-learn."
        ),
        (
            f"The network has {CHANNELS} kernels of {KERNEL} × {KERNEL}, a tanh, and a 1 × 1 "
            "convolution that gives a map for each class. A round window at the centre pools each "
            "map into a logit. The motion term asks the maps to keep their values along the flow. "
            "The information term asks for answers that are decided, and that use every class."
        ),
    ]


def _errors(results: MotionResults, method: MotionMethod) -> list[float]:
    return [outcome.held_out for outcome in results[method]]


def _alone(results: MotionResults, name: str) -> list[float]:
    return _errors(results, next(m for m in results if (m.name, m.terms) == (name, ALONE)))


def _change(results: MotionResults, method: MotionMethod) -> float:
    """In held-out errors, as a share of those that the same law makes from the labels alone."""
    return float(np.mean(_errors(results, method)) / np.mean(_alone(results, method.name)) - 1)


def _finding(results: MotionResults) -> str:
    motion, both = (
        ", ".join(f"{_change(results, m):+.0%} under {m.name}" for m in results if m.terms == terms)
        for terms in (MOTION, BOTH)
    )
    return (
        f"The motion term changes the number of held-out errors by {motion}. With the information "
        f"term too, the change is {both}. Adam, at its tuned rate and from the labels alone, gets "
        f"{np.mean(_alone(results, ADAM)):.0%} of the held-out frames wrong."
    )


def _summary(results: MotionResults) -> Listing:
    rows = []
    for method, outcomes in results.items():
        errors, live = _errors(results, method), np.mean([outcome.live for outcome in outcomes])
        wins = int(np.less(errors, _alone(results, method.name)).sum())
        gain = [None, None] if method.terms == ALONE else [_change(results, method), wins]
        spread = np.std(errors, ddof=1) if len(errors) > 1 else None
        rows.append([method.name, method.terms, np.mean(errors), spread, *gain, live])
    caption = (
        "The share of frames that are wrong in the second half of the run, with "
        f"{len(next(iter(results.values())))} as the number of seeds. The change and the wins are "
        "against the same law with labels alone. The live error is on the training video, with "
        "each frame predicted before it is learned."
    )
    header = ["held-out error", "its deviation over seeds", "change", "seeds won", "live error"]
    return Listing("errors", caption, ["method", "terms", *header], rows)


def _settings(results: MotionResults) -> Listing:
    caption = (
        "These were chosen by held-out errors on the seeds from 100 up, and the runs above count "
        "from 0. The size is Adam's rate, Riccati's prior, or else how far a unit of gradient "
        "finally moves a weight."
    )
    header = ["method", "size", "motion's strength", "information's strength"]
    return Listing("settings", caption, header, list(results))
