"""What people paste and programs send, when they do not keep to plain words."""

NUL = "a\0b"
SURROGATE = "a\udc80\ud83db"
EMOJI = "👩‍💻 🇺🇳 İß ﷽"
RIGHT_TO_LEFT = "תקן את העגלה \u202eأصلح"
# Longer than any column or index entry, and short enough for an address.
LONG = "".join(f"{number**3:x}" for number in range(1200))

# A check that refuses one of these would hide what the others do, so they go in one at a time.
TEXTS = [NUL, SURROGATE, f"{EMOJI} {RIGHT_TO_LEFT} %s {{0}} '\"\\ \x1b\r\nb: c", LONG]
NUMBERS = [-1, 2**31, 10**400]
# Python takes these for numbers or for digits, and then cannot count with them.
NUMERALS = ["-1", str(2**63), "9" * 5000, "nan", "²"]
