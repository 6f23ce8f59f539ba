import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from filemakers import camera_exif, chunks, noisy, write_png
from PIL import Image

from denoise.errors import UsageError
from denoise.io import open_image

LINE = "denoise 1.0, model <builtin> & strength 1"
PHONE_XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:Camera="http://ns.google.com/photos/1.0/camera/" xmlns:Box="http://ns.google.com/photos/1.0/container/"
 g:Version="1.0" Camera:MotionPhoto="1" xmp:Rating="5"><Box:Directory><rdf:Seq/></Box:Directory></rdf:Description>
</rdf:RDF></x:xmpmeta>"""


def photo():
    return Image.fromarray(noisy((32, 48, 3), 100, 10, "u1"))


def segment(marker, data):
    return bytes([0xFF, marker]) + (len(data) + 2).to_bytes(2) + data


def test_exiftool_finds_nothing_new_after_a_trip_through_tiff(tmp_path, rewrite, tool):
    def complaints(path):
        lines = tool("exiftool", "-validate", "-warning", "-a", "-s3", path).splitlines()[1:]
        return {line.replace("required JPEG", "required TIFF") for line in lines}

    photo().save(tmp_path / "a.jpg", exif=camera_exif(), dpi=(300, 300))
    tiff, _ = rewrite(tmp_path / "a.jpg", "b.tif", provenance=LINE)
    retyped, _ = rewrite(tiff, dtype="uint16")
    jpeg, _ = rewrite(tiff, "c.jpg", provenance=LINE)
    known = complaints(tmp_path / "a.jpg")
    for path in (tiff, retyped, jpeg):
        assert complaints(path) <= known
        edited = tool("exiftool", "-Artist=me", "-overwrite_original", path, "-execute", "-s3", "-ISO", "-Artist", path)
        assert edited.split()[-2:] == ["3200", "me"]


def test_exif_that_links_to_itself_is_carried(tmp_path, rewrite):
    looping = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 274, 3, 1, 6, 8)
    photo().save(tmp_path / "a.jpg", exif=looping)
    with tifffile.TiffFile(rewrite(tmp_path / "a.jpg", "b.tif")[0]) as after:
        assert after.pages[0].tags["Orientation"].value == 6


@pytest.mark.parametrize(("note", "movable"), [(b"Nikon\0\2\x10\0\0II*\0", True), (b"\1\0offsets in the file", False)])
def test_a_maker_note_moves_only_if_it_stays_readable(tmp_path, rewrite, note, movable):
    photo().save(tmp_path / "a.jpg", exif=camera_exif(note))
    output, notes = rewrite(tmp_path / "a.jpg", "b.tif")
    assert (note in output.read_bytes(), "maker note" in str(notes)) == (movable, not movable)
    assert note in rewrite(tmp_path / "a.jpg")[0].read_bytes()


@pytest.mark.parametrize("name", ["b.jpg", "b.png", "b.webp", "b.tif"])
def test_xmp_stops_declaring_what_is_not_carried(tmp_path, rewrite, name):
    photo().save(tmp_path / "a.jpg", xmp=PHONE_XMP)
    output, notes = rewrite(tmp_path / "a.jpg", name)
    words = (b"g:Version", b"MotionPhoto", b"Box:Directory", b'xmp:Rating="5"')
    assert [word in output.read_bytes() for word in words] == [False, False, False, True]
    assert "gain map" in notes[0]


def test_content_credentials_and_a_trailer_are_dropped_with_notes(tmp_path, rewrite):
    signed = segment(0xEB, b"JP\0\1\0\0\0\1jumbjumdc2pa") + segment(0xEB, b"JP\0\1\0\0\0\2more of it")
    buffer = io.BytesIO()
    photo().save(buffer, "JPEG", extra=signed + segment(0xEB, b"JP\0\2other\xff\xd9"), progressive=True)
    (tmp_path / "a.jpg").write_bytes(buffer.getvalue() + b"\0\0")
    assert len(rewrite(tmp_path / "a.jpg")[1]) == 1
    (tmp_path / "a.jpg").write_bytes(buffer.getvalue() + b"video SEFT")
    output, notes = rewrite(tmp_path / "a.jpg")
    assert [word in output.read_bytes() for word in (b"c2pa", b"more of it", b"other")] == [False, False, True]
    assert ("C2PA" in notes[0], "after the picture" in notes[1]) == (True, True)


def test_png_chunks_that_depend_on_the_pixels_are_dropped(tmp_path, rewrite):
    before = [(b"sBIT", b"\5"), (b"cICP", bytes([9, 16, 0, 1])), (b"caBX", b"signed"), (b"prVW", b"preview")]
    write_png(tmp_path / "a.png", np.zeros((4, 4), "u1"), before, [(b"afTr", b"safe")])
    output, [note] = rewrite(tmp_path / "a.png")
    assert [kind for kind, _ in chunks(output)] == [b"IHDR", b"cICP", b"afTr", b"IDAT", b"IEND"]
    assert note.endswith("significant bits, content credentials (C2PA), PNG prVW")


def test_png_text_is_only_text_and_xmp_may_come_last(tmp_path, rewrite):
    texts = [(b"tEXt", b"dpi\0high"), (b"zTXt", b"exif\0\0" + zlib.compress(b"hello"))]
    xmp = (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b"<x/>"))
    write_png(tmp_path / "a.png", np.zeros((4, 4), "u1"), texts, [xmp])
    assert chunks(rewrite(tmp_path / "a.png")[0])[1:4] == [*texts, xmp]
    with Image.open(rewrite(tmp_path / "a.png", "b.jpg")[0]) as after:
        assert (after.info["xmp"], "exif" in after.info) == (b"<x/>", False)


def test_resolution_is_neither_invented_nor_changed(tmp_path, rewrite):
    exif = Image.Exif()
    exif[274] = 1
    photo().save(tmp_path / "none.jpg", exif=exif)
    assert b"pHYs" not in dict(chunks(rewrite(tmp_path / "none.jpg", "b.png")[0]))
    assert rewrite(tmp_path / "none.jpg", "b.bmp")[0].read_bytes()[38:46] == bytes(8)
    exif[282], exif[283], exif[296] = 72, 72, 2
    photo().save(tmp_path / "both.jpg", exif=exif, dpi=(600, 300))
    with tifffile.TiffFile(rewrite(tmp_path / "both.jpg", "b.tif")[0]) as after:
        assert after.pages[0].resolution == (600, 300)
    data = (tmp_path / "none.jpg").read_bytes()
    (tmp_path / "wide.jpg").write_bytes(data[:13] + b"\0\0\2\0\1" + data[18:])
    assert rewrite(rewrite(tmp_path / "wide.jpg", "b.png")[0], "c.jpg")[0].read_bytes()[13:18] == b"\0\0\2\0\1"


def test_a_bmp_s_profile_is_carried_or_noted(tmp_path, rewrite):
    header = struct.pack("<IiiHH", 124, 4, 4, 1, 24).ljust(56, b"\0") + b"DEBM" + bytes(52)
    header += struct.pack("<III", 124 + 48, 7, 0)
    (tmp_path / "a.bmp").write_bytes(b"BM" + struct.pack("<III", 193, 0, 138) + header + bytes(48) + b"profile")
    with Image.open(rewrite(tmp_path / "a.bmp", "b.png")[0]) as after:
        assert after.info["icc_profile"] == b"profile"
    assert rewrite(tmp_path / "a.bmp")[1] == ["not kept in BMP: ICC profile"]


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "zipped.tif"])
@pytest.mark.parametrize("to", [None, "b.png", "b.tif", "b.bmp"])
def test_a_grey_palette_stays_one_and_its_annotation_is_untouched(tmp_path, rewrite, name, to):
    table = np.repeat(np.arange(256, dtype="u1"), 3).reshape(256, 3)
    table[9] = 255, 0, 0
    indices = np.full((8, 8), 10, "u1")
    indices[0], indices[1] = 9, 100
    image = Image.fromarray(indices)
    image.putpalette(table.tobytes())
    image.save(tmp_path / name, **({"compression": "tiff_lzw"} if name == "zipped.tif" else {}))
    with open_image(tmp_path / name) as opened:
        assert (opened.series[0].colour, opened.series[0].excluded(()).sum()) == (False, 8)
    with Image.open(rewrite(tmp_path / name, to, change=lambda plane: plane - 1)[0]) as after:
        assert (after.mode, after.getpalette()) == ("P", table.ravel().tolist())
        assert np.asarray(after)[:3, 0].tolist() == [9, 99, 8]  # the grey 9 is missing from the table
    deeper = tifffile.imread(rewrite(tmp_path / name, "c.tif", change=np.copy, dtype="float32")[0])
    assert deeper[:3, 0].tolist() == [[255, 0, 0], [100] * 3, [10] * 3]


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_an_instrument_s_white_label_is_an_annotation_too(tmp_path, rewrite, compression):
    table = np.tile(np.arange(256, dtype="u2") * 257, (3, 1))
    table[:, 243] = 65535
    tifffile.imwrite(tmp_path / "a.tif", np.array([[243, 255]], "u1"), colormap=table, compression=compression)
    assert tifffile.imread(rewrite(tmp_path / "a.tif", change=lambda plane: plane - 1)[0]).tolist() == [[243, 254]]


def test_quality_is_for_lossy_formats_and_a_lossy_webp_stays_lossy(tmp_path, rewrite):
    photo().save(tmp_path / "lossy.webp", quality=90)
    photo().save(tmp_path / "exact.webp", lossless=True)
    kinds = [rewrite(tmp_path / name)[0].read_bytes()[12:16] for name in ("lossy.webp", "exact.webp")]
    assert kinds == [b"VP8 ", b"VP8L"]
    for name in ("b.jpg", "b.webp"):
        low, high = (rewrite(tmp_path / "exact.webp", name, quality=q)[0].stat().st_size for q in (20, 90))
        assert low < high
    with pytest.raises(UsageError, match="quality"):
        rewrite(tmp_path / "exact.webp", quality=0)


def test_exiftool_reads_the_provenance_and_the_user_s_own_fields_stay(tmp_path, rewrite, tool):
    photo().save(tmp_path / "a.jpg", comment=b"mine")
    photo().save(tmp_path / "a.webp", xmp=b"<x/>")
    photo().save(tmp_path / "a.tif", software="Scanner")
    photo().save(tmp_path / "c.tif", software="Editor", tiffinfo={700: b"<x/>"})
    outputs = [rewrite(tmp_path / name, provenance=LINE)[0] for name in ("a.jpg", "a.webp", "a.tif", "c.tif")]
    outputs += [rewrite(tmp_path / "a.jpg", name, provenance=LINE)[0] for name in ("b.png", "b.webp", "b.tif")]
    assert tool("exiftool", "-a", "-s3", *outputs).count(LINE) == len(outputs)
    with Image.open(outputs[0]) as jpeg, Image.open(outputs[1]) as webp, Image.open(outputs[2]) as tiff:
        assert (jpeg.info["comment"], webp.info["xmp"], tiff.tag_v2[305]) == (b"mine", b"<x/>", "Scanner")


def test_pillow_s_limits_are_left_alone_and_a_png_needs_neither_it_nor_tifffile(tmp_path):
    photo().save(tmp_path / "a.png")
    photo().save(tmp_path / "a.jpg")
    code = """
import pathlib, sys
from denoise.io import open_image

def copy(name):
    with open_image(pathlib.Path(name)) as image:
        image.write(pathlib.Path("out", name), image.series)

copy("a.png")
print(sorted({"PIL", "tifffile"} & set(sys.modules)))
from PIL import Image, PngImagePlugin
before = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
copy("a.jpg")
print(before == (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK), before[0] is not None)
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split() == [
        "[]",
        "True",
        "True",
    ]


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_jpeg_is_within_the_limit(tmp_path):
    photo().save(tmp_path / "a.jpg")
    data = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(
        data.replace(struct.pack(">BHH", 8, 32, 48), struct.pack(">BHH", 8, 12_240, 16_320))
    )
    with open_image(tmp_path / "a.jpg") as image:
        assert image.series[0].width == 16_320
