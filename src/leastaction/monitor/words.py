"""The names of the predictors, and errors and lengths of time as text."""

_UNITS = {"days": 86400.0, "h": 3600.0, "min": 60.0}


def titles(classifying: bool) -> dict[str, str]:
    """What a reader is told that each predictor is called."""
    return {
        "model": "model",
        "last_label": "last label",
        "running_mean": "majority class" if classifying else "running mean",
        "ridge": "refitted ridge",
        "base": "updated base",
    }


def metric(classifying: bool) -> str:
    return "error rate" if classifying else "RMSE"


def error_text(classifying: bool, error: float) -> str:
    return format(error, ".2%" if classifying else ",.0f" if 1e3 < error < 1e9 else ".4g")


def fitting_unit(seconds: float) -> tuple[str, float]:
    """The largest unit that goes twice into a time, and the seconds in it."""
    return next(((name, size) for name, size in _UNITS.items() if seconds >= 2 * size), ("s", 1.0))


def length(span: float, unit: str) -> str:
    """A length of time. Its unit is "s", "rows", or empty if only the user knows it."""
    if unit != "s":
        return f"{span:.4g} {unit}".rstrip()
    name, size = fitting_unit(span)
    return f"{span / size:.3g} {name}"
