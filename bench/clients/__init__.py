"""Client programs for `bench/switchover`, each with eight threads that make requests until stdin closes.

Arguments: the folder of a credential Secret, the address of its host, and a variant. A request inserts one key
into the table `requests`, in a transaction of 2 to 30 ms or with autocommit, and 2 to 30 ms pass before the
next. Each prints a line: the key, the Unix times of its start and end, and `ok` or a word for the error.
"""
