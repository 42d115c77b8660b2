"""Notices that the person's side of a run acts on. This imports nothing of Flower."""

from qsd_flower.federation.order import Notice

REAL_SHOTS_BEGIN = Notice("asking for real shots; each lab is awaited for as long as it is online")
