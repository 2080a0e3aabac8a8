"""The largest inputs accepted, each well above anything in the real corpora."""

MIB = 1 << 20

MAX_DOCUMENT_BYTES = 128 * MIB  # One JSON, XML or table; a NIASL2021 label is 6 MB.
MAX_MEMBER_BYTES = 2047 * MIB  # Any other archive member; Arrow's offsets are 32-bit.
MAX_WORKBOOK_BYTES = 512 * MIB  # An .xlsx file unpacked, at about 50 bytes a cell.
MAX_SHEET_CELLS = 20_000_000  # From A1 to the last filled row and column.
MAX_NESTING = 32  # JSON and XML; the corpora reach 6.
MAX_SAMPLE_FRAMES = 100_000  # One sample; 28 minutes at 60 fps.
MAX_FRAME_SIDE = 8192  # Pixels.
MAX_SKELETON_POINTS = 2048  # In a .pose file; MediaPipe Holistic has 586.
MAX_SENTENCE_CHARACTERS = 20_000  # One line to score; aligning words takes quadratic time.
MAX_RATER_ITEM_PAIRS = 1_000_000  # One comparison of a rating study; a matrix has a cell for each.
