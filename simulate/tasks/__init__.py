"""What is trained on, and what is tested on.

A `population` draws examples, from a `rule` or a `table`, and `training_sets` numbers them. A
`task` pairs each training set with the measure of its error, and `ensembles` names the tasks.
"""
