"""A curve's final timing: just within every limit, on whole nanoseconds.

It imports the problem and the certificate's bounds.
"""
