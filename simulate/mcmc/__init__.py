"""Markov chain Monte Carlo on any `Potential`. Nothing here knows of networks or of specs.

`samplers` has the steps, `loop` repeats them in compiled code, and `driver` warms the chains up,
measures them and judges them. `paths` takes the same steps for a given time.
"""
