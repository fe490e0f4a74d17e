"""A fitted model as plain arrays, and all that it needs to answer. Nothing here imports scikit-learn.

A `Predictor` reads rows through its `Features`, asks its scorer, and applies its `Decision`. The default model's scorer
is a `Blend` of members. Training builds these same objects, so each formula stands once.
"""
