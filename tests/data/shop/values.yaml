image: shop:1
migration: exit=0
