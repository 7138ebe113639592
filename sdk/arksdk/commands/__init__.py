"""Commands of `arksdk`. They exit with 0 on success, 1 on a failed run and 2 on bad input."""
