include_parts()
