"""What an expression can hold. `answers` has the questions, and `tracer` follows the code."""
