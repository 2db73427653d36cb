"""Readers of call logs. Each of `plain`, `langfuse` and `otel` turns a file's rows into calls.

They share `collector`, which builds and orders the calls; `responses`, which reads a response body;
`genai_attributes`, `openinference` and `langfuse_bodies`, which each read one tracer's form of
messages; and `traced_messages` and `traced_content`, which undo what any tracer does to them.

`openai_batch` is here because its files, like a log's, are read together when they are in one ZIP.
"""
