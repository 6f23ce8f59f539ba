"""XMP: removing what describes data that is not carried over, and recording what wrote a file."""

import html
import re
from typing import Any

from denoise.io.picture import Picture

# Gain maps, and the directories of what follows a phone's picture.
_NAMESPACES = (
    "http://ns.adobe.com/hdr-gain-map/1.0/",
    "http://ns.apple.com/HDRGainMap/1.0/",
    "http://ns.google.com/photos/1.0/container/",
    "http://ns.google.com/photos/dd/1.0/device/",
)
_CAMERA = "http://ns.google.com/photos/1.0/camera/"
_VIDEO = ("MotionPhoto", "MicroVideo")
_MANIFEST = ("http://purl.org/dc/terms/", "provenance")  # a link to signed content credentials
_SIGNS = re.compile("|".join(map(re.escape, (*_NAMESPACES, *_VIDEO, ":provenance"))).encode())
_CREATOR = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="{}"/>'
    '</rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
)


def creator_xmp(program: str) -> bytes:
    """XMP that only names the program."""
    return _CREATOR.format(html.escape(program)).encode()


def drop_attachments(picture: Picture) -> None:
    """Remove the properties that declare a gain map, a video or a signature, and note it."""
    if not _SIGNS.search(picture.metadata.xmp):
        return
    from xml.dom import minidom
    from xml.parsers.expat import ExpatError

    try:
        document = minidom.parseString(picture.metadata.xmp.rstrip(b"\0"))
        if sum(_prune(element) for element in document.getElementsByTagName("*")):
            picture.metadata.xmp = "".join(node.toxml() for node in document.childNodes).encode()
            picture.notes.append("not kept: XMP about a gain map, a motion photo's video or content credentials")
    except (ExpatError, RecursionError, LookupError, ValueError):
        picture.metadata.xmp = b""
        picture.notes.append("not kept: damaged XMP")


def _prune(element: Any) -> int:
    """Remove the element or its attributes where they are stale, and count them."""
    if _is_stale(element):
        element.parentNode.removeChild(element)
        return 1
    stale = [attribute for attribute in element.attributes.values() if _is_stale(attribute)]
    for attribute in stale:
        element.removeAttributeNode(attribute)
    return len(stale)


def _is_stale(node: Any) -> bool:
    space, name = node.namespaceURI, node.localName
    return bool(space in _NAMESPACES or (space == _CAMERA and name.startswith(_VIDEO)) or (space, name) == _MANIFEST)
