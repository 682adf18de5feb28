"""Keep count of what is in a warehouse."""

import json
from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: float
    quantity: int


class Inventory:
    def __init__(self):
        self.items = {}

    def add(self, item):
        self.items[item.name] = item

    def total_value(self):
        return sum(item.price * item.quantity for item in self.items.values())

    def sell(self, name, quantity):
        """Take some of an item out of stock, and return what the customer pays."""
