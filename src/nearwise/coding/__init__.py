"""Output codes: many classes from binary machines.

A design (`designs`), a learner and a decoder (`decoders`) are independent parts. `base` combines them once,
for our SVM (`svc`, `tuning`) and for any other learner (`wrapper`).
"""
