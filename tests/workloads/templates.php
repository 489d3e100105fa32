<?php
// Compiles and renders Twig's templates for the given seconds of CPU.

require "Twig/autoload.php";

const TEMPLATES = [
    "base" => "<title>{% block title %}{% endblock %}</title>{% block body %}{% endblock %}",
    "macros" => "{% macro cell(value) %}<td>{{ value|default('none')|title }}</td>{% endmacro %}",
    "row" => <<<'TWIG'
        {% import "macros" as m %}
        <tr class="{{ cycle(['odd', 'even'], loop.index) }}">
        {{ m.cell(user.name) }} {{ m.cell(user.tags|sort|join(', ')) }}
        {% if user.score is even %}{{ user.score|number_format(2) }}{% endif %}
        {{ user.tags|filter(t => t != 'a')|map(t => t|upper)|json_encode }}
        <a href="{{ user.name|e('url') }}" title="{{ user.name|e('html_attr') }}"></a></tr>
        TWIG,
    "page" => <<<'TWIG'
        {% extends "base" %}{% block title %}{{ users|length }} users{% endblock %}
        {% block body %}{% for user in users|sort((a, b) => a.score <=> b.score) %}
        {% include "row" %}{% endfor %}{% endblock %}
        TWIG,
];

function cpu_seconds()
{
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_utime.tv_usec"] / 1e6;
}

for ($i = 0; $i < 50; $i++) {
    $users[] = (object) ["name" => "user <$i>", "score" => $i * 37 % 101, "tags" => ["c", "a", $i]];
}
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader(TEMPLATES), ["cache" => "cache"]);
for ($end = cpu_seconds() + $argv[1]; cpu_seconds() < $end; ) {
    $twig->render("page", ["users" => $users]);
    $twig->compileSource(new Twig\Source(TEMPLATES["row"], "row"));
}
