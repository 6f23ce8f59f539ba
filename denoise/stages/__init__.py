"""From planes to regressors' inputs and back, for training and for applying alike."""
