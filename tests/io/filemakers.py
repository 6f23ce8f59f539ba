"""Small files of the kinds that no installed library writes."""

import struct
import uuid

import imagecodecs
import numpy as np
import png
import tifffile
from PIL import Image

from denoise.io import ifd


def noisy(shape, level=1000, sd=50, dtype="u2", seed=0):
    return np.random.default_rng(seed).normal(level, sd, shape).clip(0).astype(dtype)


def camera_exif(maker_note=None):
    exif = Image.Exif()
    exif[274], exif[271], exif[305] = 6, "Maker", "Firmware 1"
    exif[34665] = {36864: b"0232", 34855: 3200, 40965: {1: "R98", 2: b"0100"}}
    if maker_note:
        exif[34665][37500] = maker_note
    exif[34853] = {0: b"\2\3\0\0", 1: "N", 27: b"ASCII\0\0\0GPS"}
    return exif.tobytes()


def chunks(path):
    return list(png.Reader(bytes=path.read_bytes()).chunks())


def write_chunks(path, parts):
    with path.open("wb") as file:
        png.write_chunks(file, parts)


def write_png(path, pixels, before=(), after=()):
    header, *body, end = png.Reader(bytes=imagecodecs.png_encode(pixels)).chunks()
    write_chunks(path, [header, *before, *body, *after, end])


def write_interleaved(path, frames, head=b"", tags=(), big=False):
    """A TIFF as acquisition programs lay it out: a block after the header, then tags and pixels by turns.

    `tags` are (code, datatype, count, a number or bytes). Returns where the directories and the pixels are.
    """
    word, counter = ("Q", "Q") if big else ("I", "H")
    data = bytearray((b"II+\0\x08\0\0\0" + bytes(8) if big else b"II*\0" + bytes(4)) + head)
    link, places = (8 if big else 4), []
    for frame in frames:
        data += bytes(len(data) % 2)
        offset, (height, width) = len(data), frame.shape
        struct.pack_into(f"<{word}", data, link, offset)
        numbers = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: None, 277: 1, 278: height, 279: frame.nbytes}
        entries = sorted([(code, 4, 1, value) for code, value in numbers.items()] + list(tags), key=lambda t: t[0])
        link = offset + struct.calcsize(f"<{counter}" + f"HH{word}{word}" * len(entries))
        position = link + struct.calcsize(word)
        blobs = [value for *_, value in entries if isinstance(value, bytes)]
        start = position + sum(map(len, blobs))
        data += struct.pack(f"<{counter}", len(entries))
        for code, datatype, count, value in entries:
            if isinstance(value, bytes):
                value, position = position, position + len(value)
            data += struct.pack(f"<HH{word}{word}", code, datatype, count, start if value is None else value)
        data += bytes(struct.calcsize(word)) + b"".join(blobs) + frame.astype("<u2").tobytes()
        places.append((offset, start))
    path.write_bytes(data + bytes(8))
    return places


def text(code, value):
    return code, 2, len(value) + 1, value.encode() + b"\0"


def write_ome_set(folder, planes, holder=None, one_image=True, **options):
    """A plane in each of s0.ome.tif, s1.ome.tif and so on. The XML is in every file, or only in `holder`."""
    names = [f"s{n}.ome.tif" for n in range(len(planes))]
    ids = {name: uuid.uuid5(uuid.NAMESPACE_OID, name).urn for name in [*names, holder or ""]}

    def image(number, members):
        height, width = planes[members[0]].shape
        parts = "".join(
            f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{names[n]}">{ids[names[n]]}</UUID></TiffData>'
            for z, n in enumerate(members)
        )
        return (
            f'<Image ID="Image:{number}"><Pixels ID="Pixels:{number}" DimensionOrder="XYZCT" Type="uint16" '
            f'SizeX="{width}" SizeY="{height}" SizeZ="{len(members)}" SizeC="1" SizeT="1" PhysicalSizeX="0.25">'
            f'<Channel ID="Channel:{number}:0" Name="GFP" SamplesPerPixel="1"/>{parts}</Pixels></Image>'
        )

    def document(name):
        body = image(0, range(len(names))) if one_image else "".join(image(n, [n]) for n in range(len(names)))
        if holder not in (None, name):
            body = f'<BinaryOnly MetadataFile="{holder}" UUID="{ids[holder]}"/>'
        space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
        return f'<?xml version="1.0" encoding="UTF-8"?><OME xmlns="{space}" UUID="{ids[name]}">{body}</OME>'

    folder.mkdir(exist_ok=True)
    for n, (name, plane) in enumerate(zip(names, planes, strict=True)):
        tifffile.imwrite(
            folder / name, plane, description=document(name), metadata=None, software="x" * (8 + 64 * n), **options
        )
    if holder and holder not in names:
        (folder / holder).write_text(document(holder))
    return [folder / name for name in names]


def write_dng(path, mosaic, pattern=((0, 1), (1, 2)), orientation=1):
    """A camera whose primaries are sRGB's, under light that gives red and blue half and 0.8 of green."""
    from_xyz = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    tags = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, orientation),
        (33421, "H", 2, np.shape(pattern)),
        (33422, "B", np.size(pattern), np.ravel(pattern).tolist()),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50714, "H", 1, 256),
        (50717, "H", 1, 4095),
        (50721, "2i", 9, [part for value in from_xyz for part in (value, 10000)]),
        (50728, "2I", 3, (1, 2, 1, 1, 4, 5)),
        (50778, "H", 1, 21),
    ]
    tifffile.imwrite(path, mosaic, photometric="cfa", metadata=None, extratags=tags)
    with path.open("r+b") as file:
        iso = {34855: ifd.number_tag(ifd.SHORT, 6400)}
        ifd.amend_first(file, {ifd.EXIF: ifd.number_tag(ifd.LONG, 0)._replace(nested=iso)})


def write_lif(path, images):
    """`images` are (name, a uint16 array, the axes before Y and X). C may only come directly before Y."""
    numbers = {"X": 1, "Y": 2, "Z": 3, "T": 4, "M": 10}
    elements, blocks = "", b""
    for number, (name, array, leading) in enumerate(images):
        strides = dict(zip(leading + "YX", array.strides, strict=True))
        sizes = dict(zip(leading + "YX", array.shape, strict=True))
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="12" NameOfMeasuredQuantity="" Min="0" '
            f'Max="4095" Unit="" LUTName="{colour}" IsLUTInverted="0" BytesInc="{n * strides.get("C", 0)}" BitInc="0"/>'
            for n, colour in enumerate(["Green", "Red"][: sizes.get("C", 1)])
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{numbers[axis]}" NumberOfElements="{size}" Origin="0" '
            f'Length="{(size - 1) * 0.25e-6}" Unit="m" BitInc="0" BytesInc="{strides[axis]}"/>'
            for axis, size in sizes.items()
            if axis != "C"
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>'
            f"{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{array.nbytes}" MemoryBlockID="B{number}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 18, 0x2A, array.nbytes, 0x2A, 2) + f"B{number}".encode("utf-16-le")
        blocks += array.tobytes()
    project = f'<Element Name="project"><Data><Experiment/></Data><Children>{elements}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="2">{project}</LMSDataContainerHeader>'
    path.write_bytes(struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks)


def write_nd2(path, array, channels, planned=None):
    """A Z stack of (Z, Y, X, samples) uint16, with 0.25 µm pixels and 2 µm steps. `planned` slices were meant."""
    depth, height, width, samples = array.shape
    attributes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": 2 * width * samples, "uiComp": samples}
    attributes |= {"uiBpcInMemory": 16, "uiBpcSignificant": 12, "uiSequenceCount": depth}
    planes = {
        f"a{n}": {"sDescription": name, "pFluorescentProbe": {"m_sName": name}, "uiCompCount": samples // len(channels)}
        for n, name in enumerate(channels)
    }
    picture = {
        "bCalibrated": True,
        "dCalibration": 0.25,
        "sPicturePlanes": {"uiCount": len(channels), "sPlane": planes},
    }
    loop = {"eType": 4, "uLoopPars": {"uiCount": planned or depth, "dZStep": 2.0}}
    contents = {
        b"ImageAttributesLV!": _variant("SLxImageAttributes", attributes),
        b"ImageMetadataSeqLV|0!": _variant("SLxPictureMetadata", picture),
        b"ImageMetadataLV!": _variant("SLxExperiment", loop),
    }
    contents |= {b"ImageDataSeq|%d!" % n: bytes(8) + frame.tobytes() for n, frame in enumerate(array)}

    def chunk(name, payload, room):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(payload)) + name.ljust(room, b"\0") + payload

    data, table = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32), b""
    for name, payload in contents.items():
        table += name + struct.pack("<QQ", len(data), len(payload))
        data += chunk(name, payload, 4072)
    table += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(data))
    path.write_bytes(data + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", table, 32))


def _variant(name, value):
    """Nikon's tagged binary form of nested dictionaries."""
    kind = {bool: 1, int: 3, float: 6, str: 8, dict: 11}[type(value)]
    head = bytes([kind, len(name) + 1]) + f"{name}\0".encode("utf-16-le")
    if isinstance(value, dict):
        body = b"".join(_variant(*item) for item in value.items())
        return head + struct.pack("<IQ", len(value), len(head) + 12 + len(body)) + body + bytes(8 * len(value))
    if isinstance(value, str):
        return head + f"{value}\0".encode("utf-16-le")
    return head + struct.pack({1: "?", 3: "<I", 6: "<d"}[kind], value)
