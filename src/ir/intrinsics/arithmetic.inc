// Per-thread arithmetic that is too rare or too long to spell out in the IR.
