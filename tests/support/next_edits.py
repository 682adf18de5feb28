"""A project in which `with_tax` is about to be renamed."""

RENAMING = {
    "prices.py": "def with_tax(item):\n    return item.price * (1 + item.tax_rate)\n\n\n"
    "def total(items):\n    return sum(with_tax(item) for item in items)\n"
    + "".join(f"\n\ndef tier_{n}():\n    return {n}\n" for n in range(14))
    + "\n\n# The dearest comes last.\ndef dearest(items):\n    items = list(items)\n"
    "    return max(with_tax(item) for item in items)\n",
    "report.py": "from prices import with_tax\n\n\ndef row(item):\n    return item.name, with_tax(item)\n",
}
