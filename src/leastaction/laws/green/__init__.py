"""The Green law: Gaussian-process regression on lags, with priors that the evidence sets."""
