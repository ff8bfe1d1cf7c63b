"""The records that the stages share, and what makes their text safe to print."""
