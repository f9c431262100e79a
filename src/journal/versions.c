#include "versions.h"

#include <fcntl.h>
#include <stdio.h>

#include "wsfs/cleanup.h"
#include "wsfs/jail_tree.h"

/* A node of a disjoint-set forest. A root has none. */
struct alias {
    struct hash_link link;
    uint64_t version;
    uint64_t parent;
};

static uint64_t hash_alias(const struct hash_link *link)
{
    return hash_number(((const struct alias *)link)->version);
}

static struct alias *find(const struct versions *versions, uint64_t version)
{
    struct hash_link *link = hashtable_chain(&versions->table, hash_number(version));
    while (link && ((struct alias *)link)->version != version)
        link = link->next;
    return (struct alias *)link;
}

uint64_t versions_class(const struct versions *versions, uint64_t version)
{
    uint64_t root = version;
    for (const struct alias *alias; (alias = find(versions, root));)
        root = alias->parent;
    for (struct alias *alias; (alias = find(versions, version)); alias->parent = root)
        version = alias->parent;
    return root;
}

int versions_join(struct versions *versions, uint64_t one, uint64_t other)
{
    one = versions_class(versions, one);
    other = versions_class(versions, other);
    if (one == other || one == 0 || other == 0)
        return 0;
    struct alias *alias = malloc(sizeof *alias);
    if (!alias)
        return -ENOMEM;
    *alias = (struct alias){.version = one, .parent = other};
    hashtable_add(&versions->table, &alias->link);
    return 0;
}

static int load_run(struct versions *versions, const struct journal *journal, unsigned id)
{
    char path[32];
    (void)snprintf(path, sizeof path, "%u/aliases", id);
    AUTO_CLOSE int fd = jail_open(&(struct jail){.root = journal->dir}, path, O_RDONLY);
    uint64_t pairs[256][2];
    int r = 0;
    for (ssize_t size = 0; r == 0 && fd >= 0 && (size = read(fd, pairs, sizeof pairs)) > 0;)
        for (size_t i = 0; r == 0 && i < (size_t)size / sizeof *pairs; i++)
            r = versions_join(versions, pairs[i][0], pairs[i][1]);
    return r;
}

int versions_init(struct versions *out)
{
    return hashtable_init(&out->table, hash_alias);
}

int versions_load(struct versions *out, const struct journal *journal)
{
    AUTO(run_list_free) struct run_list list = {0};
    int r = versions_init(out);
    if (r == 0)
        r = journal_list(journal, &list);
    for (size_t i = 0; r == 0 && i < list.count; i++)
        r = load_run(out, journal, list.ids[i]);
    return r;
}

void versions_free(struct versions *versions)
{
    hashtable_free_items(&versions->table);
}

void alias_add(struct alias_output *output, uint64_t one, uint64_t other)
{
    if (one == other)
        return;
    output->pairs[output->count][0] = one;
    output->pairs[output->count][1] = other;
    if (++output->count == ARRAY_SIZE(output->pairs))
        alias_flush(output);
}

void alias_flush(struct alias_output *output)
{
    if (output->count == 0)
        return;
    AUTO_CLOSE int fd = jail_create(output->run->dir, "aliases", O_WRONLY, S_IRUSR | S_IWUSR);
    if (fd == -EEXIST)
        fd = jail_open_in(output->run->dir, "aliases", O_WRONLY);
    struct stat st;
    const size_t pair = sizeof *output->pairs;
    if (fd >= 0 && fstat(fd, &st) == 0)
        (void)write_at(fd, output->pairs, output->count * pair, (uint64_t)st.st_size / pair * pair);
    output->count = 0;
}
