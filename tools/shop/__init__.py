"""A small order book in its own SQLite file: products, orders, shipping rates and tickets."""

from tools.shop.catalogue import shop_tools
from tools.shop.database import backup
from tools.shop.importer import ImportFailed, import_csv
from tools.shop.samples import add_samples

__all__ = ["ImportFailed", "add_samples", "backup", "import_csv", "shop_tools"]
