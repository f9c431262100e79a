/* What the files of a private checkout share. */
#pragma once

#include <sys/stat.h>

#include "checkout.h"
#include "text.h"
#include "wsfs/cleanup.h"
#include "wsfs/container_path.h"
#include "wsfs/workspace.h"
