"""Small downloads of all three corpora in their real layouts, signed by a drawn figure."""

from signdata.demo.download import Download, Example
from signdata.demo.how2sign import write_how2sign
from signdata.demo.niasl2021 import write_niasl2021
from signdata.demo.phoenix2014t import write_phoenix2014t

__all__ = ["Download", "Example", "write_how2sign", "write_niasl2021", "write_phoenix2014t"]
