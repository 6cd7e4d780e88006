"""One phantom, written in each format, and a way to cut it that goes through a table as an import does."""

import itertools
from pathlib import Path

import gdcm
import nibabel
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import Dataset, uid

from medssl import MedsslError
from medssl.tables import Row, Table
from medssl.workflows.sources.source import Source
from sample_data.generate import write_series
from support.commands import table

MARKER_MM = np.array([12.0, -30.0, -140.0])
# The crop is asked for beside the marker, so that a flip cannot go unnoticed.
POINT_MM = MARKER_MM + np.array([3.0, -2.0, 4.0])
SIZE = (44, 40)
SPACING = np.array([0.8, 0.9, 2.0])
TO_RAS = np.diag([-1, -1, 1, 1])


def phantom(directions=None, spacing=SPACING, depths=range(-16, 17, 2), tilt=0.0):
    """Voxels of a soft ball at the marker, and each slice's position. `directions` has a row for each axis."""
    directions = np.eye(3) if directions is None else directions
    # Off the middle, so that the volume is not its own mirror image.
    corner = MARKER_MM - ((np.array(SIZE) / 2 + [2, -1]) * spacing[:2]) @ directions[:2]
    positions = corner + np.outer(depths, directions[2] + tilt * directions[1])
    in_plane = np.stack(np.meshgrid(*(np.arange(n) for n in SIZE)), axis=-1) * spacing[:2] @ directions[:2]
    distance = np.linalg.norm(positions[:, None, None] + in_plane - MARKER_MM, axis=-1)
    return np.rint(-1000 + 1500 * np.exp(-((distance / 4) ** 2))).astype(np.int16), positions


def affine_of(positions, directions=None, spacing=SPACING):
    """Return the affine of evenly spaced slices at these positions."""
    affine = np.eye(4)
    affine[:3] = np.column_stack([(np.eye(3) if directions is None else directions).T * spacing, positions[0]])
    return affine


def found_marker(crop):
    """Return the ball's centre of mass in a crop, in patient coordinates."""
    weights = crop.voxels[..., 0].clip(-1000) + 1000.0
    index = [np.average(axis, weights=weights) for axis in np.indices(weights.shape)][::-1]
    return (crop.affine @ [*index, 1])[:3]


def cut(images, point=POINT_MM, kind=None, **cells):
    """Return the crop of a table of one row, or raise the cause of its refusal."""
    cells = {"case_id": "a", **cells}
    if point is not None:
        cells |= {f"{axis}_mm": repr(float(value)) for axis, value in zip("xyz", point, strict=True)}
    source = Source(Table(tuple(cells), [Row(2, cells)]), Path(), images, kind)
    found = [each for _, each in source]
    if source.left_out:
        raise MedsslError(source.left_out[0].cause)
    return found[0].crop


def cut_file(path, point=POINT_MM, **cells):
    """Return the crop of one file."""
    return cut(path.parent, point, path=path.name, **cells)


def write_axial(folder, depths=range(-16, 17, 2), tilt=0.0):
    """Write the phantom as an axial DICOM series, and return its UID and its voxels."""
    voxels, positions = phantom(depths=depths, tilt=tilt)
    return write_series(folder, voxels, positions, SPACING), voxels


def write_noisy(folder, seed, patient_id, n_slices=40):
    """A scan that is unlike any other, as real ones are. Returns its voxels and its affine."""
    voxels, positions = phantom(depths=range(-n_slices, n_slices, 2))
    voxels += np.random.default_rng(seed).integers(0, 200, voxels.shape, np.int16)
    write_series(folder, voxels, positions, SPACING)
    edit(folder, PatientID=patient_id)
    return voxels, affine_of(positions)


def series_uid(folder):
    """Return the UID of the series in a folder."""
    return pydicom.dcmread(next(folder.iterdir())).SeriesInstanceUID


def edit(folder, change=None, *, only="*", **tags):
    """Set tags, or delete those given as None, and call `change(image)` on each file that matches."""
    for path in sorted(folder.glob(only)):
        image = pydicom.dcmread(path)
        for keyword, value in tags.items():
            setattr(image, keyword, value) if value is not None else delattr(image, keyword)
        if change:
            change(image)
        image.save_as(path)


def recode(folder, syntax):
    """Rewrite a series in another transfer syntax."""
    for path in folder.iterdir():
        image = pydicom.dcmread(path)
        if syntax in (uid.JPEGLosslessSV1, uid.ExplicitVRBigEndian):
            reader = gdcm.ImageReader()
            change = gdcm.ImageChangeTransferSyntax()
            writer = gdcm.ImageWriter()
            reader.SetFileName(str(path))
            assert reader.Read()
            change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(syntax)))
            change.SetInput(reader.GetImage())
            assert change.Change()
            writer.SetFileName(str(path))
            writer.SetFile(reader.GetFile())
            writer.SetImage(change.GetOutput())
            assert writer.Write()
        else:
            if syntax.is_compressed:
                image.compress(syntax)
            image.file_meta.TransferSyntaxUID = syntax
            image.save_as(path, implicit_vr=syntax.is_implicit_VR, little_endian=True)
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == syntax


def make_enhanced(folder):
    """Replace a series by one multi-frame file, in which each frame has an intercept of its own."""

    def group(**macros):
        item = Dataset()
        for macro, tags in macros.items():
            setattr(item, macro, [Dataset()])
            getattr(item, macro)[0].update(tags)
        return item

    paths = sorted(folder.iterdir())
    frames = [pydicom.dcmread(path) for path in paths]
    image = pydicom.dcmread(paths[0])
    image.SOPClassUID = image.file_meta.MediaStorageSOPClassUID = uid.EnhancedCTImageStorage
    image.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence={"ImageOrientationPatient": image.ImageOrientationPatient},
            PixelMeasuresSequence={"PixelSpacing": image.PixelSpacing, "SliceThickness": image.SliceThickness},
        )
    ]
    image.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": frame.ImagePositionPatient},
            PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -1024 - number},
        )
        for number, frame in enumerate(frames)
    ]
    pixels = np.stack([frame.pixel_array + number for frame, number in zip(frames, itertools.count())])
    image.set_pixel_data(pixels, "MONOCHROME2", 16)
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleIntercept"):
        delattr(image, keyword)
    for path in paths:
        path.unlink()
    image.save_as(folder / "enhanced")


def write_itk(path, voxels, affine, *, compress=False):
    """Write a volume in the format that its suffix names, with SimpleITK."""
    image = sitk.GetImageFromArray(voxels)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    sitk.WriteImage(image, path, compress)
    return path


def write_nifti(path, voxels, *, sform=None, qform=None, version=nibabel.Nifti1Header, **fields):
    """The transforms are given in LPS. `fields` are set last, and nothing puts them right."""
    header = version(endianness=">" if voxels.dtype.byteorder == ">" else "<")
    header.set_data_shape(voxels.shape[::-1])
    header.set_data_dtype(voxels.dtype)
    header["pixdim"][1:4] = SPACING
    header["vox_offset"] = header.single_vox_offset
    if qform is not None:
        header.set_qform(TO_RAS @ qform, 1)
    if sform is not None:
        header.set_sform(TO_RAS @ sform, 2)
    for name, value in fields.items():
        header[name] = value
    path.write_bytes(header.binaryblock + bytes(4) + voxels.tobytes())
    return path


def is_right(crop):
    """Say whether a crop holds exactly the phantom's voxels."""
    return np.array_equal(crop.voxels[..., 0], phantom()[0])


def set_pixels(image, values):
    """Replace a DICOM image's stored values."""
    image.PixelData = values.astype("<i2" if image.PixelRepresentation else "<u2").tobytes()


# In LPS. No mirror image of one lies near another.
NODULES_MM = np.array([[40.0, 45, -100], [-20, 25, -104], [55, -15, -96], [-50, -70, -100]])


def write_lung(path, corner_mm=(-90.0, -90.0, -124.0)):
    """Write noisy lung, 180 mm wide, with a 10 mm ball at each of `NODULES_MM`: as NIfTI, or as DICOM in a folder."""
    spacing = np.array([1.0, 1.0, 2.0])
    points_mm = np.moveaxis(np.indices((25, 181, 181))[::-1], 0, -1) * spacing + corner_mm
    distance = np.min([np.linalg.norm(points_mm - nodule, axis=-1) for nodule in NODULES_MM], axis=0)
    noise = np.random.default_rng(0).normal(0, 20, distance.shape)
    voxels = np.rint(-850 + 880 * ((5 - distance) / 2 + 0.5).clip(0, 1) + noise).astype(np.int16)
    positions = points_mm[:, 0, 0]
    if path.suffix:
        write_itk(path, voxels, affine_of(positions, spacing=spacing))
    else:
        write_series(path, voxels, positions, spacing)
    return path


def points_table(scan, points_mm, columns="x_mm,y_mm,z_mm"):
    """Write a table of points in one scan beside it, with an id that must never be shown, and return its path."""
    rows = [f"Doe{number},{scan.name},{','.join(map(str, point))}\n" for number, point in enumerate(points_mm)]
    return table(scan.parent, f"case_id,path,{columns}\n{''.join(rows)}")
