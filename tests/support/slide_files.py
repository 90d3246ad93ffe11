"""Small generated slide files, in the formats and with the faults that readers meet."""

import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pydicom
import tifffile

GLASS = (244, 242, 245)
PINK = (215, 130, 185)


def stained(width, height, seed=0):
    """Smooth, light colours that differ everywhere, so that any shift shows."""
    coarse = np.random.default_rng(seed).integers(110, 250, (height // 24 + 2, width // 24 + 2, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def on_glass(width, height, seed=0):
    """A block of textured pink and purple tissue, with glass around it."""
    density = stained(width, height, seed)[..., :1] / 255
    rgb = np.full((height, width, 3), GLASS, np.uint8)
    inside = slice(height // 4, 3 * height // 4), slice(width // 4, 3 * width // 4)
    rgb[inside] = (density * (235, 190, 215) + (1 - density) * (110, 10, 120))[inside]
    return rgb


def shrink(rgb, factor):
    """As scanners do: whole blocks are averaged, and the ragged edge is dropped."""
    height, width = rgb.shape[0] // factor, rgb.shape[1] // factor
    return cv2.resize(rgb[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)


def resolution(um_per_px):
    """tifffile's arguments for one pixel size, a pair, or None."""
    if um_per_px is None:
        return {}
    return {"resolution": tuple(1e4 / np.broadcast_to(um_per_px, 2)), "resolutionunit": "centimeter"}


def write_tiff(path, rgb, um_per_px=2.0, factors=(), pad=False, **options):
    """Tiled unless `tile=None`, with a reduced level for each factor. `pad` fills their last tiles with black."""
    options = {"tile": (64, 64), "photometric": "rgb", "metadata": None} | options
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(rgb, **resolution(um_per_px), **options)
        for factor in factors:
            level = shrink(rgb, factor)
            if pad:
                level = np.pad(level, [(0, -side % 64) for side in level.shape[:2]] + [(0, 0)])
            tiff.write(level, subfiletype=1, **options)
    return path


def write_repeated_tiff(path, side, um_per_px, tile=None):
    """One JPEG tile repeated to a single level of any size."""
    encoded = imagecodecs.jpeg_encode(stained(512, 512) if tile is None else tile, level=30)
    tiles = (encoded for _ in range((-(-side // 512)) ** 2))
    shape = {"shape": (side, side, 3), "dtype": "uint8", "tile": (512, 512), "photometric": "rgb"}
    tifffile.imwrite(path, tiles, **shape, compression="jpeg", bigtiff=True, metadata=None, **resolution(um_per_px))
    return path


def write_svs(path, rgb, mpp="0.5", factors=(4,), label=None):
    options = {"photometric": "rgb", "metadata": None}
    header = f"Aperio Image Library v12.0.0\n{rgb.shape[1]}x{rgb.shape[0]} (64x64) JPEG/RGB Q=90"
    tiled = {"tile": (64, 64), "compression": "jpeg", **options}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(rgb, description=f"{header}|AppMag = 20|MPP = {mpp}", **tiled)
        tiff.write(shrink(rgb, 8), description=header, **options)
        for factor in factors:
            tiff.write(shrink(rgb, factor), description=header, **tiled)
        if label is not None:
            description = f"Aperio Image Library v12.0.0\nlabel {label.shape[1]}x{label.shape[0]}"
            tiff.write(label, description=description, subfiletype=1, **options)
    return path


def write_philips(path, rgb, um_per_px=0.5, factors=(2, 4)):
    """Its reduced levels are padded to whole tiles, and only their pixel spacing tells their scale."""

    def spacing(name, factor):
        size = f'"{um_per_px * factor / 1000}"'
        return f'<Attribute Name="{name}" PMSVR="IDoubleArray">{size} {size}</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing("DICOM_PIXEL_SPACING", factor)}</DataObject>'
        for factor in (1, *factors)
    )
    description = (
        '<?xml version="1.0" encoding="UTF-8" ?><DataObject ObjectType="DPUfsImport">'
        '<Attribute Name="PIM_DP_SCANNED_IMAGES"><Array><DataObject ObjectType="DPScannedImage">'
        f'<Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>{spacing("DICOM_PIXEL_SPACING", 1)}'
        f'<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{levels}</Array></Attribute>'
        "</DataObject></Array></Attribute></DataObject>"
    )
    options = {"software": "Philips DP v1.0", "description": description, "compression": "jpeg"}
    return write_tiff(path, rgb, None, factors, pad=True, **options)


def write_ventana(path, rgb, direction):
    """One level, whose tiles are joined in `direction`."""
    columns, rows = rgb.shape[1] // 64, rgb.shape[0] // 64
    joint = f'Direction="{direction}" Tile1="1" Tile2="2" OverlapX="0" OverlapY="0" FlagJoined="1" Confidence="100"'
    scan = '<iScan Magnification="20" ScanRes="2"/>'
    stitching = (
        f'<EncodeInfo Ver="2"><SlideInfo>{scan}</SlideInfo><SlideStitchInfo><ImageInfo AOIScanned="1" AOIIndex="0" '
        f'NumCols="{columns}" NumRows="{rows}" Width="64" Height="64" Pos-X="0" Pos-Y="0"><TileJointInfo {joint}/>'
        '</ImageInfo></SlideStitchInfo><AoiOrigin><AOI0 OriginX="0" OriginY="0"/></AoiOrigin></EncodeInfo>'
    )
    with tifffile.TiffWriter(path) as tiff:
        for pixels, description, xml in (shrink(rgb, 8), "Label Image", scan), (rgb, "level=0 mag=20", stitching):
            xmp = [(700, "B", len(xml), xml.encode())]
            tiff.write(pixels, description=description, extratags=xmp, tile=(64, 64), metadata=None)
    return path


def write_czi(path, rgb, jpeg_xr=False):
    """One scene of one subblock, at 2 µm/px."""

    def segment(name, body):
        return struct.pack("<16s2q", name, len(body), len(body)) + body

    height, width = rgb.shape[:2]
    data = imagecodecs.jpegxr_encode(rgb) if jpeg_xr else rgb[..., ::-1].tobytes()
    sides = (b"X", width), (b"Y", height), (b"C", 1), (b"S", 1), (b"M", 1)
    entry = struct.pack("<2siq2i6xi", b"DV", 3, 544, 0, 4 * jpeg_xr, len(sides))
    entry += b"".join(struct.pack("<4s2ifi", axis, 0, size, 0, size) for axis, size in sides)
    block = segment(b"ZISRAWSUBBLOCK", (struct.pack("<2iq", 0, 0, len(data)) + entry).ljust(256, b"\0") + data)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", 1) + entry)
    scaling = "".join(f'<Distance Id="{axis}"><Value>2e-6</Value></Distance>' for axis in "XY")
    xml = (
        f"<ImageDocument><Metadata><Information><Image><SizeX>{width}</SizeX><SizeY>{height}</SizeY><SizeS>1</SizeS>"
        f"</Image></Information><Scaling><Items>{scaling}</Items></Scaling></Metadata></ImageDocument>"
    ).encode()
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<2i248x", len(xml), 0) + xml)
    starts = 544 + np.cumsum([len(block), len(directory), len(metadata)])
    header = struct.pack("<2i40xi2qiq", 1, 0, 0, *starts[:2], 0, starts[2]).ljust(512, b"\0")
    attachments = segment(b"ZISRAWATTDIR", bytes(256))
    path.write_bytes(segment(b"ZISRAWFILE", header) + block + directory + metadata + attachments)
    return path


def write_dicom(folder, rgb, um_per_px=0.5, factors=(1, 4), illumination="Brightfield illumination", codec=None):
    """One series, with a file for each level. Returns the files.

    `codec` is a transfer syntax, the colour space to state, and what encodes a frame.
    """
    folder.mkdir(parents=True, exist_ok=True)
    series, paths = pydicom.uid.generate_uid(), []
    for factor in factors:
        level = shrink(rgb, factor)
        padded = np.pad(level, [(0, -side % 64) for side in level.shape[:2]] + [(0, 0)])
        frames = padded.reshape(len(padded) // 64, 64, -1, 64, 3).swapaxes(1, 2).reshape(-1, 64, 64, 3)
        measures = _dataset(PixelSpacing=[f"{um_per_px * factor / 1000:g}"] * 2)
        file = _dataset(
            SOPClassUID=pydicom.uid.VLWholeSlideMicroscopyImageStorage,
            SeriesInstanceUID=series,
            ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
            DimensionOrganizationType="TILED_FULL",
            TotalPixelMatrixColumns=level.shape[1],
            TotalPixelMatrixRows=level.shape[0],
            SharedFunctionalGroupsSequence=[_dataset(PixelMeasuresSequence=[measures])],
            OpticalPathSequence=[_dataset(IlluminationTypeCodeSequence=[_dataset(CodeMeaning=illumination)])],
        )
        file.set_pixel_data(frames, "RGB", 8)
        if codec:
            file.file_meta.TransferSyntaxUID, file.PhotometricInterpretation, encode = codec
            file.PixelData = pydicom.encaps.encapsulate([bytes(encode(frame)) for frame in frames])
            file["PixelData"].VR, file["PixelData"].is_undefined_length = "OB", True
        paths.append(folder / f"{file.SOPInstanceUID}.dcm")
        file.save_as(paths[-1], enforce_file_format=True)
    return paths


def _dataset(**elements):
    dataset = pydicom.Dataset()
    dataset.update(elements)
    return dataset


def write_mrxs(path, rgb, um_per_px=2.0, origin=(0, 0), missing=(), slide_type="SLIDE_TYPE_BRIGHTFIELD"):
    """`rgb`, in whole 64 px tiles, lies at `origin` of a larger canvas. The `missing` (column, row) are not scanned."""
    folder = path.with_suffix("")
    folder.mkdir(parents=True)
    path.write_bytes(imagecodecs.jpeg_encode(np.full((32, 32, 3), 200, np.uint8)))
    first_column, first_row = origin[0] // 64, origin[1] // 64
    columns, rows = rgb.shape[1] // 64, rgb.shape[0] // 64
    across, down = first_column + columns + 3, first_row + rows + 2
    data, items = bytearray(), []
    for row, column in np.ndindex(rows, columns):
        if (column, row) not in missing:
            tile = imagecodecs.png_encode(np.ascontiguousarray(rgb[row * 64 :, column * 64 :][:64, :64]))
            items.append(
                struct.pack("<4i", (first_row + row) * across + first_column + column, len(data), len(tile), 0)
            )
            data += tile
    (folder / "Data0000.dat").write_bytes(data)

    slide_id = f"{zlib.crc32(data):032x}"
    start = 5 + len(slide_id) + 8
    pointers = struct.pack("<7i", start, start, start + 4, 0, start + 12, len(items), 0)
    (folder / "Index.dat").write_bytes(b"01.02" + slide_id.encode() + pointers + b"".join(items))
    (folder / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=1.9\nSLIDE_ID={slide_id}\nSLIDE_TYPE={slide_type}\nOBJECTIVE_MAGNIFICATION=20\n"
        f"IMAGENUMBER_X={across}\nIMAGENUMBER_Y={down}\nCameraImageDivisionsPerSide=1\n"
        "[HIERARCHICAL]\nINDEXFILE=Index.dat\nHIER_COUNT=1\nHIER_0_NAME=Slide zoom level\nHIER_0_COUNT=1\n"
        "HIER_0_VAL_0=ZoomLevel_0\nHIER_0_VAL_0_SECTION=LEVEL_0\n"
        "NONHIER_COUNT=1\nNONHIER_0_NAME=Scan data layer\nNONHIER_0_COUNT=1\nNONHIER_0_VAL_0=None\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[LEVEL_0]\nIMAGE_CONCAT_FACTOR=0\nOVERLAP_X=0\nOVERLAP_Y=0\nIMAGE_FORMAT=PNG\nIMAGE_FILL_COLOR_BGR=0\n"
        f"MICROMETER_PER_PIXEL_X={um_per_px}\nMICROMETER_PER_PIXEL_Y={um_per_px}\n"
        "DIGITIZER_WIDTH=64\nDIGITIZER_HEIGHT=64\n"
    )
    return path


def drop_tile(path, index, page=0):
    """As scanners store what they skipped: no offset, no bytes."""
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("TileOffsets", "TileByteCounts"):
            tag = tiff.pages[page].tags[name]
            tag.overwrite([0 if position == index else value for position, value in enumerate(tag.value)])


def zero_tile(path, index, start=0.0, end=1.0, page=0):
    """Overwrite a tile's bytes with zeros, between two fractions of its length."""
    with tifffile.TiffFile(path) as tiff:
        offset, count = tiff.pages[page].dataoffsets[index], tiff.pages[page].databytecounts[index]
    with path.open("r+b") as file:
        file.seek(offset + int(count * start))
        file.write(bytes(int(count * (end - start))))


def copy_tile(path, source, target, page=0):
    """Have the tile at `target` show the one at `source`."""
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in ("TileOffsets", "TileByteCounts"):
            tag = tiff.pages[page].tags[name]
            tag.overwrite([tag.value[source] if index == target else value for index, value in enumerate(tag.value)])
