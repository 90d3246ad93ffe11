"""The classes that Sectio's code and its bundled models name. Their colours and roles are in table.json."""

TISSUE = "Tissue"
"""The class of a section's outline."""
PEN = "Pen*"
FOLD = "Fold*"
BUBBLE = "Bubble*"
BLUR = "Blur*"
IGNORE = "Ignore*"

BACKGROUND = "Background"
"""Glass and empty lumina. It is neither measured nor drawn."""
TUMOR = "Tumor"
ADENOMA = "Adenoma"
MUCOSA = "Mucosa"
STROMA = "Stroma"
SUBMUCOSA = "Submucosa"
MUSCLE = "Muscle"
IMMUNE = "Immune cells"
NECROSIS = "Necrosis"
MUCIN = "Mucin"
BLOOD = "Blood"
FAT = "Fat"

EPITHELIUM = (TUMOR, ADENOMA, MUCOSA)
COLORECTAL = (BACKGROUND, *EPITHELIUM, STROMA, SUBMUCOSA, MUSCLE, IMMUNE, NECROSIS, MUCIN, BLOOD, FAT)
SEMICOL_CLASSES = (TUMOR, MUCOSA, STROMA, SUBMUCOSA, MUSCLE, IMMUNE, NECROSIS, MUCIN, BLOOD, BACKGROUND)
"""The classes of SemiCOL's mask codes 1 to 10. Code 0 is not annotated."""
