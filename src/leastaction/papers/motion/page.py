"""The page's text and tables. Every result in it is computed from the runs."""

import numpy as np

from leastaction.papers.motion import pictures
from leastaction.papers.motion.methods import ADAM, ALONE, BOTH, COPIED, MotionMethod
from leastaction.papers.motion.network import CHANNELS
from leastaction.papers.motion.pictures import MotionResults
from leastaction.papers.motion.trial import LABELS, SCREENS, TESTS, held_out_video
from leastaction.papers.motion.video import CLIP, DIGITS, SCALE, SHIFT, SIDE, TURN
from leastaction.report.page import Listing, Page, PagePart, Section

_LEAD = (
    "Betti, Gori, Marullo and Melacci (2020) propose to train deep networks on streams by "
    "constraints that need no labels, and name coherence under motion as one. They did not run "
    "it, so this experiment is our own. The video is simulated, and its flow is exact."
)


def page(results: MotionResults, clips: int) -> Page:
    frames, film = clips * CLIP * SCREENS, held_out_video(0)
    first = {method: each[0] for method, each in results.items() if method.name == ADAM}
    parts: list[PagePart] = [_finding(results), pictures.errors(results, frames), _summary(results)]
    sections = [
        Section("The video and the network", [*_setting(frames), pictures.video(film)]),
        Section("Errors", parts),
        Section("Features", [pictures.features(first, film)]),
        Section("Settings", [_settings(results)]),
    ]
    return Page("Coherence under motion", _LEAD, sections)


def each_run(results: MotionResults) -> Listing:
    """Each seed's own errors."""
    rows = [
        [method.name, method.terms, seed, outcome.curve[-1]]
        for method, outcomes in results.items()
        for seed, outcome in enumerate(outcomes)
    ]
    return Listing("runs", "", ["method", "terms", "seed", "held-out error"], rows)


def _setting(frames: int) -> list[str]:
    least, most = np.degrees(TURN)
    return [
        (
            f"The video has {frames:,} frames of {SIDE} × {SIDE} pixels, on {SCREENS} screens "
            f"at once. Another {LABELS} frames have labels, and every method replays them at every "
            f"step. Each clip of {CLIP} frames shows one image of a digit "
            f"({', '.join(map(str, DIGITS))}). It turns by {least:.0f}° to {most:.0f}° a frame, "
            f"changes scale by up to {SCALE - 1:.0%}, and strays up to {SHIFT:g} pixels along each "
            "axis. The held-out video is made of other images. All are from the 8 × 8 digits of "
            "Alpaydin and Kaynak (1998), UCI Machine Learning Repository, as shipped with "
            "scikit-learn."
        ),
        (
            f"The network has three convolutions, with {CHANNELS} channels and a ReLU between "
            "them. The last gives a map for each class, and the mean of a map is its logit. "
            "The motion term asks the maps to keep their values along the flow. "
            "The information term asks for answers that are decided, and that use every class."
        ),
    ]


def _errors(results: MotionResults, method: MotionMethod) -> list[float]:
    return [outcome.curve[-1] for outcome in results[method]]


def _alone(results: MotionResults, name: str) -> list[float]:
    return _errors(results, next(m for m in results if (m.name, m.terms) == (name, ALONE)))


def _change(results: MotionResults, method: MotionMethod) -> float:
    """In held-out errors, as a share of those that the same method makes from the labels alone."""
    return float(np.mean(_errors(results, method)) / np.mean(_alone(results, method.name)) - 1)


def _finding(results: MotionResults) -> str:
    both = (f"{_change(results, m):+.0%} under {m.name}" for m in results if m.terms == BOTH)
    copied = next(_change(results, m) for m in results if m.terms == COPIED)
    return (
        f"At the end of the run, the two terms change the held-out errors by {', '.join(both)}. "
        f"With no term, copying each label along its clip changes Adam's by {copied:+.0%}."
    )


def _summary(results: MotionResults) -> Listing:
    rows = []
    for method in results:
        errors = _errors(results, method)
        wins = int(np.less(errors, _alone(results, method.name)).sum())
        gain = [None, None] if method.terms == ALONE else [_change(results, method), wins]
        spread = np.std(errors, ddof=1) if len(errors) > 1 else None
        rows.append([method.name, method.terms, np.mean(errors), spread, *gain])
    caption = (
        f"The share of frames that are wrong, with the mean weights of the last {1 / TESTS:.0%} of "
        f"the run and {len(next(iter(results.values())))} as the number of seeds. The change and "
        "the wins are against the same method with labels alone."
    )
    header = ["held-out error", "its deviation over seeds", "change", "seeds won"]
    return Listing("errors", caption, ["method", "terms", *header], rows)


def _settings(results: MotionResults) -> Listing:
    caption = (
        "These were chosen by held-out errors on the seeds from 100 up, and the runs above count "
        "from 0. The size is Adam's rate, Riccati's prior, or else how far a unit of gradient "
        "finally moves a weight."
    )
    header = ["method", "size", "motion's strength", "information's strength", "labels copied"]
    return Listing(
        "settings", caption, header, [[*m[:-1], "yes" if m.copied else "no"] for m in results]
    )
