"""How much a file may hold. Each limit is far above real use, and stops a damaged file from filling the memory."""

MIB = 2**20

FILE_BYTES = 1024 * MIB  # on disk, and again after decompression
ROW_CHARACTERS = 10_000_000
ROWS = 10_000_000
COLUMNS = 16_384  # as in Excel
CELLS = 100_000_000
NESTING = 32
YAML_BYTES = 1 * MIB
YAML_VALUES = 100_000  # with every alias written out
