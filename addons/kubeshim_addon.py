"""kubeshim inside stock mitmproxy: `mitmdump -s addons/kubeshim_addon.py`, and likewise mitmproxy and mitmweb."""

from kubeshim.proxy.stock import Stock

addons = [Stock()]
