from mrsed.core.audio import read_excerpt as read_excerpt
