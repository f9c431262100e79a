/* The version of all that a store holds. */
#pragma once

#define STORE_VERSION 2
