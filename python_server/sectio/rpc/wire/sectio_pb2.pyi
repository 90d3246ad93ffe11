from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Protocol(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PROTOCOL_UNSPECIFIED: _ClassVar[Protocol]
    PROTOCOL_VERSION: _ClassVar[Protocol]
PROTOCOL_UNSPECIFIED: Protocol
PROTOCOL_VERSION: Protocol

class DescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("protocol", "version", "models", "devices", "can_train")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    CAN_TRAIN_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    version: str
    models: _containers.RepeatedCompositeFieldContainer[Model]
    devices: _containers.RepeatedScalarFieldContainer[str]
    can_train: bool
    def __init__(self, protocol: _Optional[int] = ..., version: _Optional[str] = ..., models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ..., devices: _Optional[_Iterable[str]] = ..., can_train: _Optional[bool] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("task", "name", "sha256", "description")
    TASK_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    task: str
    name: str
    sha256: str
    description: str
    def __init__(self, task: _Optional[str] = ..., name: _Optional[str] = ..., sha256: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...

class Image(_message.Message):
    __slots__ = ("width", "height", "um_per_px_x", "um_per_px_y", "downsamples", "reads_regions", "tile_width", "tile_height", "sixteen_bit")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    UM_PER_PX_X_FIELD_NUMBER: _ClassVar[int]
    UM_PER_PX_Y_FIELD_NUMBER: _ClassVar[int]
    DOWNSAMPLES_FIELD_NUMBER: _ClassVar[int]
    READS_REGIONS_FIELD_NUMBER: _ClassVar[int]
    TILE_WIDTH_FIELD_NUMBER: _ClassVar[int]
    TILE_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    SIXTEEN_BIT_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    um_per_px_x: float
    um_per_px_y: float
    downsamples: _containers.RepeatedScalarFieldContainer[float]
    reads_regions: bool
    tile_width: int
    tile_height: int
    sixteen_bit: bool
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., um_per_px_x: _Optional[float] = ..., um_per_px_y: _Optional[float] = ..., downsamples: _Optional[_Iterable[float]] = ..., reads_regions: _Optional[bool] = ..., tile_width: _Optional[int] = ..., tile_height: _Optional[int] = ..., sixteen_bit: _Optional[bool] = ...) -> None: ...

class Options(_message.Message):
    __slots__ = ("model", "tumor_model", "device", "keep_pen", "min_section_mm2", "tta", "sections", "blur")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TUMOR_MODEL_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    KEEP_PEN_FIELD_NUMBER: _ClassVar[int]
    MIN_SECTION_MM2_FIELD_NUMBER: _ClassVar[int]
    TTA_FIELD_NUMBER: _ClassVar[int]
    SECTIONS_FIELD_NUMBER: _ClassVar[int]
    BLUR_FIELD_NUMBER: _ClassVar[int]
    model: str
    tumor_model: str
    device: str
    keep_pen: bool
    min_section_mm2: float
    tta: bool
    sections: str
    blur: bool
    def __init__(self, model: _Optional[str] = ..., tumor_model: _Optional[str] = ..., device: _Optional[str] = ..., keep_pen: _Optional[bool] = ..., min_section_mm2: _Optional[float] = ..., tta: _Optional[bool] = ..., sections: _Optional[str] = ..., blur: _Optional[bool] = ...) -> None: ...

class WkbChunk(_message.Message):
    __slots__ = ("wkb", "more")
    WKB_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    wkb: bytes
    more: bool
    def __init__(self, wkb: _Optional[bytes] = ..., more: _Optional[bool] = ...) -> None: ...

class SegmentRequest(_message.Message):
    __slots__ = ("start", "shape", "pixels")
    START_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    start: Start
    shape: Shape
    pixels: Pixels
    def __init__(self, start: _Optional[_Union[Start, _Mapping]] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., pixels: _Optional[_Union[Pixels, _Mapping]] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("protocol", "image", "options", "shape_count", "want_pictures")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SHAPE_COUNT_FIELD_NUMBER: _ClassVar[int]
    WANT_PICTURES_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    image: Image
    options: Options
    shape_count: int
    want_pictures: bool
    def __init__(self, protocol: _Optional[int] = ..., image: _Optional[_Union[Image, _Mapping]] = ..., options: _Optional[_Union[Options, _Mapping]] = ..., shape_count: _Optional[int] = ..., want_pictures: _Optional[bool] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ("role", "id", "geometry", "facts")
    class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        ROLE_UNSPECIFIED: _ClassVar[Shape.Role]
        ROLE_WITHIN: _ClassVar[Shape.Role]
        ROLE_FIXED_SECTION: _ClassVar[Shape.Role]
        ROLE_EXCLUDED: _ClassVar[Shape.Role]
        ROLE_CORE: _ClassVar[Shape.Role]
        ROLE_MARK: _ClassVar[Shape.Role]
    ROLE_UNSPECIFIED: Shape.Role
    ROLE_WITHIN: Shape.Role
    ROLE_FIXED_SECTION: Shape.Role
    ROLE_EXCLUDED: Shape.Role
    ROLE_CORE: Shape.Role
    ROLE_MARK: Shape.Role
    ROLE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    role: Shape.Role
    id: str
    geometry: WkbChunk
    facts: Facts
    def __init__(self, role: _Optional[_Union[Shape.Role, str]] = ..., id: _Optional[str] = ..., geometry: _Optional[_Union[WkbChunk, _Mapping]] = ..., facts: _Optional[_Union[Facts, _Mapping]] = ...) -> None: ...

class Facts(_message.Message):
    __slots__ = ("name", "piece", "best", "to_best", "core", "corrected", "reviewed")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PIECE_FIELD_NUMBER: _ClassVar[int]
    BEST_FIELD_NUMBER: _ClassVar[int]
    TO_BEST_FIELD_NUMBER: _ClassVar[int]
    CORE_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_FIELD_NUMBER: _ClassVar[int]
    REVIEWED_FIELD_NUMBER: _ClassVar[int]
    name: str
    piece: int
    best: bool
    to_best: _containers.RepeatedScalarFieldContainer[float]
    core: str
    corrected: bool
    reviewed: bool
    def __init__(self, name: _Optional[str] = ..., piece: _Optional[int] = ..., best: _Optional[bool] = ..., to_best: _Optional[_Iterable[float]] = ..., core: _Optional[str] = ..., corrected: _Optional[bool] = ..., reviewed: _Optional[bool] = ...) -> None: ...

class PixelRequest(_message.Message):
    __slots__ = ("id", "x", "y", "width", "height", "downsample", "image", "region")
    ID_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    DOWNSAMPLE_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    REGION_FIELD_NUMBER: _ClassVar[int]
    id: int
    x: int
    y: int
    width: int
    height: int
    downsample: float
    image: int
    region: Region
    def __init__(self, id: _Optional[int] = ..., x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., downsample: _Optional[float] = ..., image: _Optional[int] = ..., region: _Optional[_Union[Region, _Mapping]] = ...) -> None: ...

class Region(_message.Message):
    __slots__ = ("x", "y", "width", "height", "um_per_px")
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    UM_PER_PX_FIELD_NUMBER: _ClassVar[int]
    x: int
    y: int
    width: int
    height: int
    um_per_px: float
    def __init__(self, x: _Optional[int] = ..., y: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., um_per_px: _Optional[float] = ...) -> None: ...

class Pixels(_message.Message):
    __slots__ = ("id", "width", "height", "rgb")
    ID_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    RGB_FIELD_NUMBER: _ClassVar[int]
    id: int
    width: int
    height: int
    rgb: bytes
    def __init__(self, id: _Optional[int] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., rgb: _Optional[bytes] = ...) -> None: ...

class SegmentResponse(_message.Message):
    __slots__ = ("pixel_request", "progress", "object", "summary", "probabilities")
    PIXEL_REQUEST_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    pixel_request: PixelRequest
    progress: Progress
    object: SlideObject
    summary: Summary
    probabilities: Probabilities
    def __init__(self, pixel_request: _Optional[_Union[PixelRequest, _Mapping]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., object: _Optional[_Union[SlideObject, _Mapping]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., probabilities: _Optional[_Union[Probabilities, _Mapping]] = ...) -> None: ...

class Probabilities(_message.Message):
    __slots__ = ("class_name", "um_per_px", "png")
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    UM_PER_PX_FIELD_NUMBER: _ClassVar[int]
    PNG_FIELD_NUMBER: _ClassVar[int]
    class_name: str
    um_per_px: float
    png: bytes
    def __init__(self, class_name: _Optional[str] = ..., um_per_px: _Optional[float] = ..., png: _Optional[bytes] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("stage", "fraction", "queue_place")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    FRACTION_FIELD_NUMBER: _ClassVar[int]
    QUEUE_PLACE_FIELD_NUMBER: _ClassVar[int]
    stage: str
    fraction: float
    queue_place: int
    def __init__(self, stage: _Optional[str] = ..., fraction: _Optional[float] = ..., queue_place: _Optional[int] = ...) -> None: ...

class SlideObject(_message.Message):
    __slots__ = ("kind", "geometry", "class_name", "number", "fixed_id", "measurements", "x", "y", "facts")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[SlideObject.Kind]
        KIND_SECTION: _ClassVar[SlideObject.Kind]
        KIND_MARK: _ClassVar[SlideObject.Kind]
        KIND_REGION: _ClassVar[SlideObject.Kind]
        KIND_FOCUS: _ClassVar[SlideObject.Kind]
    KIND_UNSPECIFIED: SlideObject.Kind
    KIND_SECTION: SlideObject.Kind
    KIND_MARK: SlideObject.Kind
    KIND_REGION: SlideObject.Kind
    KIND_FOCUS: SlideObject.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    FIXED_ID_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    kind: SlideObject.Kind
    geometry: WkbChunk
    class_name: str
    number: int
    fixed_id: str
    measurements: Measurements
    x: float
    y: float
    facts: Facts
    def __init__(self, kind: _Optional[_Union[SlideObject.Kind, str]] = ..., geometry: _Optional[_Union[WkbChunk, _Mapping]] = ..., class_name: _Optional[str] = ..., number: _Optional[int] = ..., fixed_id: _Optional[str] = ..., measurements: _Optional[_Union[Measurements, _Mapping]] = ..., x: _Optional[float] = ..., y: _Optional[float] = ..., facts: _Optional[_Union[Facts, _Mapping]] = ...) -> None: ...

class Measurements(_message.Message):
    __slots__ = ("values", "areas", "not_scored")
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    VALUES_FIELD_NUMBER: _ClassVar[int]
    AREAS_FIELD_NUMBER: _ClassVar[int]
    NOT_SCORED_FIELD_NUMBER: _ClassVar[int]
    values: _containers.ScalarMap[str, float]
    areas: _containers.RepeatedCompositeFieldContainer[ClassArea]
    not_scored: str
    def __init__(self, values: _Optional[_Mapping[str, float]] = ..., areas: _Optional[_Iterable[_Union[ClassArea, _Mapping]]] = ..., not_scored: _Optional[str] = ...) -> None: ...

class ClassArea(_message.Message):
    __slots__ = ("class_name", "mm2")
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    MM2_FIELD_NUMBER: _ClassVar[int]
    class_name: str
    mm2: float
    def __init__(self, class_name: _Optional[str] = ..., mm2: _Optional[float] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("object_count", "models", "measurements", "flags", "dropped_sections", "uncertain_fraction", "notices", "thumbnail_jpeg", "version", "uncertain_spot", "microarray")
    OBJECT_COUNT_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENTS_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    DROPPED_SECTIONS_FIELD_NUMBER: _ClassVar[int]
    UNCERTAIN_FRACTION_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    THUMBNAIL_JPEG_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    UNCERTAIN_SPOT_FIELD_NUMBER: _ClassVar[int]
    MICROARRAY_FIELD_NUMBER: _ClassVar[int]
    object_count: int
    models: _containers.RepeatedCompositeFieldContainer[Model]
    measurements: Measurements
    flags: _containers.RepeatedScalarFieldContainer[str]
    dropped_sections: int
    uncertain_fraction: float
    notices: _containers.RepeatedScalarFieldContainer[str]
    thumbnail_jpeg: bytes
    version: str
    uncertain_spot: _containers.RepeatedScalarFieldContainer[float]
    microarray: Microarray
    def __init__(self, object_count: _Optional[int] = ..., models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ..., measurements: _Optional[_Union[Measurements, _Mapping]] = ..., flags: _Optional[_Iterable[str]] = ..., dropped_sections: _Optional[int] = ..., uncertain_fraction: _Optional[float] = ..., notices: _Optional[_Iterable[str]] = ..., thumbnail_jpeg: _Optional[bytes] = ..., version: _Optional[str] = ..., uncertain_spot: _Optional[_Iterable[float]] = ..., microarray: _Optional[_Union[Microarray, _Mapping]] = ...) -> None: ...

class Microarray(_message.Message):
    __slots__ = ("rows", "columns", "core_diameter_um", "places")
    class Place(_message.Message):
        __slots__ = ("name", "x", "y")
        NAME_FIELD_NUMBER: _ClassVar[int]
        X_FIELD_NUMBER: _ClassVar[int]
        Y_FIELD_NUMBER: _ClassVar[int]
        name: str
        x: float
        y: float
        def __init__(self, name: _Optional[str] = ..., x: _Optional[float] = ..., y: _Optional[float] = ...) -> None: ...
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    CORE_DIAMETER_UM_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    rows: int
    columns: int
    core_diameter_um: float
    places: _containers.RepeatedCompositeFieldContainer[Microarray.Place]
    def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ..., core_diameter_um: _Optional[float] = ..., places: _Optional[_Iterable[_Union[Microarray.Place, _Mapping]]] = ...) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ("start", "label", "pixels")
    START_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    start: TrainStart
    label: Label
    pixels: Pixels
    def __init__(self, start: _Optional[_Union[TrainStart, _Mapping]] = ..., label: _Optional[_Union[Label, _Mapping]] = ..., pixels: _Optional[_Union[Pixels, _Mapping]] = ...) -> None: ...

class TrainStart(_message.Message):
    __slots__ = ("protocol", "task", "name", "minutes", "images", "label_count", "device")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    MINUTES_FIELD_NUMBER: _ClassVar[int]
    IMAGES_FIELD_NUMBER: _ClassVar[int]
    LABEL_COUNT_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    protocol: int
    task: str
    name: str
    minutes: float
    images: _containers.RepeatedCompositeFieldContainer[TrainImage]
    label_count: int
    device: str
    def __init__(self, protocol: _Optional[int] = ..., task: _Optional[str] = ..., name: _Optional[str] = ..., minutes: _Optional[float] = ..., images: _Optional[_Iterable[_Union[TrainImage, _Mapping]]] = ..., label_count: _Optional[int] = ..., device: _Optional[str] = ...) -> None: ...

class TrainImage(_message.Message):
    __slots__ = ("image", "name", "case_id")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CASE_ID_FIELD_NUMBER: _ClassVar[int]
    image: Image
    name: str
    case_id: str
    def __init__(self, image: _Optional[_Union[Image, _Mapping]] = ..., name: _Optional[str] = ..., case_id: _Optional[str] = ...) -> None: ...

class Label(_message.Message):
    __slots__ = ("image", "class_name", "geometry")
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    CLASS_NAME_FIELD_NUMBER: _ClassVar[int]
    GEOMETRY_FIELD_NUMBER: _ClassVar[int]
    image: int
    class_name: str
    geometry: WkbChunk
    def __init__(self, image: _Optional[int] = ..., class_name: _Optional[str] = ..., geometry: _Optional[_Union[WkbChunk, _Mapping]] = ...) -> None: ...

class TrainResponse(_message.Message):
    __slots__ = ("pixel_request", "progress", "summary")
    PIXEL_REQUEST_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    pixel_request: PixelRequest
    progress: Progress
    summary: TrainSummary
    def __init__(self, pixel_request: _Optional[_Union[PixelRequest, _Mapping]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., summary: _Optional[_Union[TrainSummary, _Mapping]] = ...) -> None: ...

class TrainSummary(_message.Message):
    __slots__ = ("model", "improved", "report")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    IMPROVED_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    model: Model
    improved: bool
    report: str
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., improved: _Optional[bool] = ..., report: _Optional[str] = ...) -> None: ...
