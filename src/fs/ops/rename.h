/* RENAME, with or without RENAME_NOREPLACE and RENAME_EXCHANGE. */
#pragma once

#include "fs.h"

int fs_rename(struct request *request, struct place from, struct place to, unsigned flags);
