// Textures and surfaces.
SOFTWARP_INSTRUCTION("tex", lower_tex, 0, 0)
SOFTWARP_INSTRUCTION("tld4", lower_tld4, 0, 22)
SOFTWARP_INSTRUCTION("txq", lower_texture_query, 0, 0)
SOFTWARP_INSTRUCTION("suq", lower_texture_query, 0, 0)
SOFTWARP_INSTRUCTION("suld", lower_suld, 0, 0)
SOFTWARP_INSTRUCTION("sust", lower_sust, 0, 0)
SOFTWARP_INSTRUCTION("sured", lower_sured, 0, 20)
SOFTWARP_MISSING("istypep", 0, 40)
