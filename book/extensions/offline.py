"""Remove Thebe's scripts, which load remote code and fail in this configuration."""


def remove_thebe_scripts(app, page_name, template, context, doctree):
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes}"
    ]


def setup(app):
    app.connect("html-page-context", remove_thebe_scripts, priority=900)
    return {"parallel_read_safe": True}
