"""Compare policies on the same conversations by facts kept, cost and validity, and advise one."""
