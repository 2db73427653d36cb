"""Readers of call logs. Each of `plain`, `langfuse` and `otel` turns a file's rows into calls.

They share `collector`, which builds and orders the calls; `responses`, which reads a response body;
and `traced_messages`, which undoes what tracers do to messages.
"""
