"""The paper's population: inputs from N(0, I), labelled by a rule, with averages in closed form."""
