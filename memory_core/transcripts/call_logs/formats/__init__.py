"""Readers of call logs. Each of `plain`, `langfuse` and `otel` turns a file's rows into calls.

They share `collector`, which builds and orders the calls; `responses`, which reads a response body;
and `traced_messages` and `openinference`, which undo what tracers do to messages.

`openai_batch` is here because its files, like a log's, are read together when they are in one ZIP.
"""
