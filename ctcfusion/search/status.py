"""What Python and the search loop tell each other."""

# Why a kernel returned. After any but DONE, Python sees to the cause and calls it again.
DONE = 0
PAUSED = 1  # so that Python can notice Ctrl-C
BAD_ROW = 2  # it holds NaN or +inf
ASKING_PYTHON = 3  # the memo holds questions for a language model in Python
TIME_TO_COMMIT = 4  # the old part of the lattice can be let go
FRAMES_FULL = 5
CANDIDATES_FULL = 6
LINKS_FULL = 7
TEXT_FULL = 8
MEMO_FULL = 9
DEAD_END = 10  # no prefix can take the frame: a known text has left the lexicon, or no text matches the pattern

# What `Search.tasks` asks for besides searching the rows, in the order in which it is done
BEGIN = 1
RECONFIGURE = 2  # the config has been replaced in the middle of the utterance
FINISH_WORD = 4
FINISH_TEXT = 8
WRITE_STABLE = 16
WRITE_TEXT = 32

FINISH = FINISH_WORD | FINISH_TEXT
WHOLE_UTTERANCE = BEGIN | FINISH | WRITE_TEXT

WORK_BETWEEN_PAUSES = 1 << 20
"""Extensions tried or frames aligned: some hundredths of a second, after which Python can see Ctrl-C."""
NEVER = 1 << 62
"""In place of a time or a limit. It can still be added to."""
