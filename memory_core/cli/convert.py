from memory_core.cli.shared import File, print_json_lines
from memory_core.transcripts import read_file, to_line


def convert(file: File) -> None:
    """Print a file's conversations as OpenAI JSON Lines. Stores nothing."""
    print_json_lines(map(to_line, read_file(file)))
