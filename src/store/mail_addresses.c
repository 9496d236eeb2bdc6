#include "store/mail_addresses.h"

#include "store/tables.h"

bool mail_addresses_find(struct database *database, struct mail_address *address, GError **error)
{
    *address = (struct mail_address){address->user, address->home, "", "", "", 0, 0};
    return rows_find(database, &addresses_table,
                     &(struct row_filter){
                         WHERE("user = ? AND home = ?", TEXT_CELL(address->user), TEXT_CELL(address->home))},
                     address, NULL, error);
}

bool mail_addresses_put(struct database *database, const struct mail_address *address, GError **error)
{
    return rows_put(database, &addresses_table, address, error);
}
