"""Infer conversations from calls, whatever format they came from. `call_logs` lists the stages."""
