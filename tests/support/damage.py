"""Damage a file in place, as another program or a failing disk would."""


def overwrite(path, share=0.5, size=4096):
    """Change each of `size` bytes, at this share of the file's length."""
    start = int(share * max(path.stat().st_size - size, 0))
    with path.open("r+b") as file:
        file.seek(start)
        old = file.read(size)
        file.seek(start)
        file.write(bytes(byte ^ 1 for byte in old))
