"""Log-linear models: their fit, their selection and their diagnostics."""
