def counted(number: int, noun: str) -> str:
    """Such as "1 item" or "1,200 items"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
